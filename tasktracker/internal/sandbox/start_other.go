//go:build !linux

package sandbox

import (
	"errors"
	"net"
	"os/exec"
)

func startLauncher(plan) (*exec.Cmd, *net.UnixConn, error) { return nil, nil, errors.ErrUnsupported }

func explainObstacle(error) string { return "only Linux has the namespaces that confinement needs" }

package sandbox

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/proc"
)

// startLauncher starts this binary as the first process of new namespaces, and returns the socket that leads to it.
func startLauncher(p plan) (*exec.Cmd, *net.UnixConn, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(p); err != nil {
		return nil, nil, err
	}
	self, err := proc.Executable()
	if err != nil {
		return nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "tasktracker")
	defer theirs.Close()
	conn, err := socketConn(pair[0])
	if err != nil {
		return nil, nil, err
	}
	attr := proc.NewSession()
	attr.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !p.OwnID {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: p.UID, HostID: p.UID, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: p.GID, HostID: p.GID, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE} // valid only in the new user namespace
	}
	cmd := &exec.Cmd{
		Path: self, Args: []string{"tusk", "sandbox"}, Env: []string{launcherVar + "=1"}, Dir: "/",
		Stdin: &encoded, ExtraFiles: []*os.File{theirs}, SysProcAttr: attr,
	}
	if err := cmd.Start(); err != nil {
		_ = conn.Close()
		return nil, nil, fmt.Errorf("create namespaces: %w", err)
	}
	return cmd, conn, nil
}

// socketConn turns the descriptor of a Unix socket into a connection, and closes the descriptor.
func socketConn(fd int) (*net.UnixConn, error) {
	f := os.NewFile(uintptr(fd), "sandbox")
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// explainObstacle describes err, the failure to build a trial sandbox at startup, and adds what the machine needs
// so that the operator can fix it.
func explainObstacle(err error) string {
	need := "unprivileged user namespaces"
	if os.Geteuid() == 0 {
		need = "all of root's capabilities and user IDs"
	}
	const format = `%s; it needs Linux 5.12 and %s, as "Confinement" in docs/install.md explains`
	return fmt.Sprintf(format, strings.ReplaceAll(err.Error(), "\n", "; "), need)
}

package localcluster

import (
	"context"
	"fmt"
	"time"

	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/hdfs/config"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
)

// copyProbeTimeout allows for a daemon that is just starting. A program that never answers delays a start by as much.
const copyProbeTimeout = 3 * time.Second

// checkNoCopyAt fails if a daemon with this home's credential listens at addr, an address that a stopped daemon of
// this home is about to give up. The listener then runs from a copy of the home, or from the home that this one is
// a copy of. The namenodes remember old addresses, so the two clusters would mix.
//
// The probe is a TLS handshake, which every kind of daemon answers, and which shows the credential to no one.
func checkNoCopyAt(ctx context.Context, dir clusterdir.Dir, addr string) error {
	secret, err := config.LocalCredential(dir)
	if err != nil {
		return err
	}
	conn, err := portmux.Dial(ctx, secret.WithPolicy(auth.Always), addr, copyProbeTimeout)
	if err != nil {
		return ctx.Err()
	}
	_ = conn.Close()
	return fmt.Errorf(`%s is a copy of the home whose daemon runs at %s, or the original of that copy; `+
		`stop the other cluster, or to run both, delete the file "credential" in the copy and start it again`, dir, addr)
}

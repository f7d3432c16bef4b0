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

// copyProbeTimeout is long enough for a daemon that is just starting to answer. An unrelated
// program that holds the port and never answers delays a start by this long.
const copyProbeTimeout = 3 * time.Second

// checkNoCopyAt guards against running a TUSK_HOME beside a copy of it. The address addr belongs to
// a stopped daemon of this home, and checkNoCopyAt fails if a daemon with this home's credential is
// listening there. That daemon must be of a copy of this home, or of the original. The namenodes
// remember their peers' old addresses, so the two clusters would mix.
//
// The probe is a TLS handshake, because every kind of daemon answers one and it reveals the
// credential to nobody.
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

package namenode

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os/user"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/raftnode"
	"github.com/tusk/tusk/namenode/internal/rpcserver"
)

// Config configures a namenode. A field that is left zero gets its default. All namenodes of a
// cluster should have the same values for BlockSize and the fields after it, because whichever
// namenode leads applies its own.
type Config struct {
	// Name distinguishes this namenode from the others. A namenode that joins replaces any stopped
	// member that has the same name. Default: Listener's address.
	Name string
	// Dir holds the Raft log, the state machine's file and snapshots. It is created if it is
	// missing. Required.
	Dir string
	// Listener takes the TCP connections of clients, datanodes and other
	// namenodes, and its address is the one advertised to them. Required.
	Listener net.Listener
	// HTTP is the listener for health checks, metrics and WebHDFS. Required.
	HTTP net.Listener
	// Namenodes lists the addresses of the cluster's namenodes, and may include
	// this one's. An empty namenode joins through them, and a member looks there
	// for peers that have moved.
	Namenodes []string
	// Bootstrap creates a new cluster with this namenode as its only member, if Dir is empty. Run
	// fails instead if one of Namenodes already belongs to a cluster.
	Bootstrap bool
	// Credential is the secret that all of the cluster's daemons share to authenticate one another.
	// Required.
	Credential string
	// Superuser owns the root and passes every permission check. It is recorded
	// at bootstrap. Default: the user who runs this process.
	Superuser string
	// Closing Leave shuts the namenode down gracefully: if it is the leader, it first transfers
	// leadership, waiting a few seconds at most, and then Run returns. Default: Leave is never closed.
	Leave <-chan struct{}
	// Log defaults to slog.Default().
	Log *slog.Logger
	// Audit gets a line of JSON for each call that names a path. Default: none is kept.
	Audit io.Writer

	// HadoopNetworks are the networks, besides loopback, that may use Hadoop IPC and WebHDFS. Those
	// protocols trust the user name that a caller gives. Default: none.
	HadoopNetworks []netip.Prefix
	// HadoopSuperuser lets callers in HadoopNetworks act as a superuser.
	HadoopSuperuser bool
	// HadoopTokenNetworks are the networks that may use Hadoop IPC and WebHDFS, in plain text, only
	// with a delegation token or a job token. Default: none.
	HadoopTokenNetworks []netip.Prefix
	// HTTPHosts are the host names that an HTTP request's Host header may give, besides localhost
	// and IP addresses. Default: none.
	HTTPHosts []string
	// WebHDFSGateway makes this namenode relay WebHDFS reads and writes through its own HTTP address,
	// instead of redirecting clients to datanodes.
	WebHDFSGateway bool

	// BlockSize is the block size of a file that does not specify one: a multiple of 512, up to 1 TiB.
	// Default: 128 MiB.
	BlockSize int64
	// Replication is the replication of a file that does not specify one: 1 to 512. Default: 3.
	Replication int
	// DeadAfter is how long a datanode may send no heartbeat before it is declared dead and its blocks
	// are re-replicated. Datanodes send ten heartbeats in that time, and at least one a second.
	// Default: 5 minutes.
	DeadAfter time.Duration
	// LeaseLimit is the hard limit on leases: how long a writer may go without renewing its lease
	// before the namenode recovers and closes its file. Another writer can trigger that recovery after
	// the soft limit, which is a minute or LeaseLimit, whichever is less. Default: 2 minutes.
	LeaseLimit time.Duration
	// Retention is how long a deleted or replaced file can be undeleted, while the
	// datanodes have room. Default: 24 hours.
	Retention time.Duration

	// Only tests set the remaining fields.
	leaseSoftLimit time.Duration
	// jobLeaseTerm is how long the active jobtracker may go without renewing its
	// lease before a standby may take over.
	jobLeaseTerm time.Duration
	snapshots    raftnode.SnapshotPolicy
	// knownLevel is the newest feature level that this namenode claims to support. A test lowers it
	// to imitate an earlier release.
	knownLevel feature.Level
	// expose is called with the namenode's RPC service, so that a test can call its methods
	// directly, without the cost of a connection.
	expose func(*rpcserver.Service)
}

// minDuration is the lowest value allowed for DeadAfter, LeaseLimit and Retention.
const minDuration = 10 * time.Millisecond

// applyDefaults fills in the defaults, and validates the result.
func (c *Config) applyDefaults() error {
	if c.Dir == "" || c.Listener == nil || c.HTTP == nil || c.Credential == "" {
		return errcode.Invalid.Errorf("a namenode needs Dir, Listener, HTTP and Credential")
	}
	if c.Superuser == "" && c.Bootstrap {
		u, err := user.Current()
		if err != nil {
			return fmt.Errorf("no superuser was named, and the current user is unknown: %w", err)
		}
		c.Superuser = u.Username
	}
	c.Name = cmp.Or(c.Name, c.Listener.Addr().String())
	c.Log = cmp.Or(c.Log, slog.Default())
	c.BlockSize = cmp.Or(c.BlockSize, 128<<20)
	c.Replication = cmp.Or(c.Replication, 3)
	c.DeadAfter = cmp.Or(c.DeadAfter, 5*time.Minute)
	c.LeaseLimit = cmp.Or(c.LeaseLimit, 2*time.Minute)
	c.Retention = cmp.Or(c.Retention, 24*time.Hour)
	c.leaseSoftLimit = cmp.Or(c.leaseSoftLimit, min(time.Minute, c.LeaseLimit))
	c.knownLevel = cmp.Or(c.knownLevel, feature.Newest)
	c.jobLeaseTerm = cmp.Or(c.jobLeaseTerm, 3*time.Second)
	c.snapshots = cmp.Or(c.snapshots, raftnode.SnapshotPolicy{
		Interval: time.Minute, Threshold: 1 << 14, Trailing: 1 << 16,
	})

	if min(c.DeadAfter, c.LeaseLimit, c.Retention) < minDuration {
		return errcode.Invalid.Errorf("DeadAfter (%s), LeaseLimit (%s) and Retention (%s) must each be at least %s",
			c.DeadAfter, c.LeaseLimit, c.Retention, minDuration)
	}
	return cmp.Or(fsm.CheckLabel("namenode's name", c.Name), fsm.CheckReplicationAndBlockSize(c.Replication, c.BlockSize))
}

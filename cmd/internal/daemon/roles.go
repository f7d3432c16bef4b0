package daemon

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tusk/tusk/datanode"
	"github.com/tusk/tusk/internal/base/bytesize"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/hdfs/config"
	"github.com/tusk/tusk/jobtracker"
	"github.com/tusk/tusk/namenode"
	"github.com/tusk/tusk/tasktracker"
)

// GatewayUsage is the help text of --webhdfs-gateway, which "tusk up" has too.
const GatewayUsage = "carry WebHDFS data through the namenode's own port, for clients that cannot reach the datanodes"

// roleFlags are the flags that only some kinds of daemon have.
type roleFlags struct {
	namenode    namenode.Config
	datanode    datanode.Config
	jobtracker  jobtracker.Config
	tasktracker tasktracker.Config

	auditLog        string
	deadAfter       time.Duration
	rack            string
	hadoopNetworks  []netip.Prefix
	tokenNetworks   []netip.Prefix
	hadoopSuperuser bool
	httpHosts       []string
}

func (f *roleFlags) define(flags *pflag.FlagSet, roles []clusterdir.Role) {
	has := func(role clusterdir.Role) bool { return slices.Contains(roles, role) }
	size := func(n *int64, name, usage string) { flags.Var((*bytesize.Flag)(n), name, usage) }
	if cfg := &f.namenode; has(clusterdir.Namenode) {
		flags.BoolVar(&cfg.Bootstrap, "bootstrap", false,
			"create a cluster if the directory is empty; without it an empty namenode joins one")
		flags.StringVar(&cfg.Superuser, "superuser", config.User(),
			"with --bootstrap, the `user` who owns / and may do anything")
		size(&cfg.BlockSize, "block-size", "block size of new files (default 128MiB)")
		flags.IntVar(&cfg.Replication, "replication", 0, "copies of new files (default 3)")
		flags.DurationVar(&cfg.Retention, "retention", 24*time.Hour, RetentionUsage)
		flags.StringVar(&f.auditLog, "audit-log", "", "`file` that gets a line of JSON for each call that names a path")
		flags.BoolVar(&cfg.WebHDFSGateway, "webhdfs-gateway", false, GatewayUsage)
	}
	if cfg := &f.datanode; has(clusterdir.Datanode) {
		flags.Lookup("dir").Usage += "; give one for each disk"
		size(&cfg.Reserve, "reserve", "space to keep free on each disk (default 1GiB, or a twentieth of the disk if less)")
		size(&cfg.RepairRate, "repair-rate", "bytes a second to send for repairs (default 128MiB)")
		size(&cfg.ScrubRate, "scrub-rate", "bytes a second to verify in the background (default 16MiB)")
		flags.DurationVar(&cfg.ScrubEvery, "scrub-every", 0,
			"time between background verifications of each replica (default 168h)")
	}
	if has(clusterdir.Jobtracker) {
		flags.IntVar(&f.jobtracker.KeepJobs, "keep-jobs", 0, "jobs to keep in the history (default 1000)")
	}
	if cfg := &f.tasktracker; has(clusterdir.Tasktracker) {
		flags.IntVar(&cfg.Slots, "slots", 0, "tasks to run at once (default one a core, as memory allows)")
		size(&cfg.Memory, "memory", "memory that tasks' budgets may add up to (default three quarters of the machine's)")
		flags.DurationVar(&cfg.Grace, "grace", 0, "time that running jobs may delay a stop by SIGTERM (default 20s)")
		size(&cfg.CacheSize, "cache-size", "job files to keep for later jobs (default 10GiB)")
		flags.StringSliceVar(&cfg.TaskPaths, "task-paths", nil,
			"`directories` that confined tasks may read, besides the system's and the programs on PATH")
	}
	if has(clusterdir.Namenode) || has(clusterdir.Jobtracker) {
		flags.DurationVar(&f.deadAfter, "dead-after", 0,
			"silence after which a worker is given up (default 5m for its blocks, and 30s for its tasks)")
	} else {
		flags.StringVar(&f.rack, "rack", "", "`path` of this node's rack (default /default-rack)")
	}
	if has(clusterdir.Namenode) || has(clusterdir.Datanode) {
		flags.Func("hadoop-networks",
			"`networks` besides loopback, such as 10.0.0.0/8, whose Hadoop clients are taken at their word",
			addNetworksTo(&f.hadoopNetworks))
		flags.Func("hadoop-token-networks",
			"`networks` whose Hadoop clients are served, in plain text, if they present a token",
			addNetworksTo(&f.tokenNetworks))
		flags.BoolVar(&f.hadoopSuperuser, "hadoop-superuser", false, "let clients in --hadoop-networks act as a superuser")
	}
	flags.StringSliceVar(&f.httpHosts, "http-hosts", nil,
		"host `names` that HTTP requests may use, besides IP addresses, localhost, the machine's and the advertised one")
}

// RetentionUsage is the help text of --retention, which "tusk up" has too.
const RetentionUsage = "how long a deleted or replaced file can be undeleted, while there is room"

// CheckRetention refuses a --retention under one second. In particular it refuses zero, which the
// namenode would take to mean its default of 24 hours.
func CheckRetention(retention time.Duration) error {
	if retention < time.Second {
		return fmt.Errorf("--retention is %s; give at least 1s, which frees deleted files almost at once", retention)
	}
	return nil
}

// addNetworksTo returns a flag's function, which appends a comma-separated list to networks.
func addNetworksTo(networks *[]netip.Prefix) func(string) error {
	return func(list string) error {
		for word := range strings.SplitSeq(list, ",") {
			network, err := netip.ParsePrefix(strings.TrimSpace(word))
			if err != nil {
				return fmt.Errorf("%q is not a network such as 10.0.0.0/8", word)
			}
			*networks = append(*networks, network)
		}
		return nil
	}
}

// run runs one daemon until ctx ends.
func (f *roleFlags) run(ctx context.Context, d daemon) error {
	switch d.role {
	case clusterdir.Namenode:
		return f.runNamenode(ctx, d)
	case clusterdir.Datanode:
		cfg := f.datanode
		cfg.Name, cfg.Dirs, cfg.Listener, cfg.HTTP, cfg.HTTPHosts = d.name, d.dirs, d.listener, d.http, f.httpHosts
		cfg.Namenodes, cfg.Credential, cfg.Log, cfg.Rack = d.namenodes, d.credential, d.log, f.rack
		cfg.HadoopNetworks, cfg.HadoopSuperuser = f.hadoopNetworks, f.hadoopSuperuser
		cfg.HadoopTokenNetworks = f.tokenNetworks
		cfg.Leave = d.leave
		return withHeapFloor(func() error { return datanode.Run(ctx, cfg) })
	case clusterdir.Jobtracker:
		cfg := f.jobtracker
		cfg.Name, cfg.Dir, cfg.Listener, cfg.HTTP, cfg.HTTPHosts = d.name, d.dirs[0], d.listener, d.http, f.httpHosts
		cfg.Namenodes, cfg.Credential, cfg.Log, cfg.DeadAfter = d.namenodes, d.credential, d.log, f.deadAfter
		cfg.Leave, cfg.HistoryHTTP = d.leave, listenForHistory(d.http)
		return jobtracker.Run(ctx, cfg)
	default:
		cfg := f.tasktracker
		cfg.Name, cfg.Dir, cfg.Listener, cfg.HTTP, cfg.HTTPHosts = d.name, d.dirs[0], d.listener, d.http, f.httpHosts
		cfg.Namenodes, cfg.Credential, cfg.Log, cfg.Rack = d.namenodes, d.credential, d.log, f.rack
		cfg.Leave, cfg.Private = d.leave, d.private
		return tasktracker.Run(ctx, cfg)
	}
}

func (f *roleFlags) runNamenode(ctx context.Context, d daemon) error {
	cfg := f.namenode
	if err := CheckRetention(cfg.Retention); err != nil {
		return err
	}
	cfg.Name, cfg.Dir, cfg.Listener, cfg.HTTP, cfg.HTTPHosts = d.name, d.dirs[0], d.listener, d.http, f.httpHosts
	cfg.Namenodes, cfg.Credential, cfg.Log, cfg.DeadAfter = d.namenodes, d.credential, d.log, f.deadAfter
	cfg.HadoopNetworks, cfg.HadoopSuperuser = f.hadoopNetworks, f.hadoopSuperuser
	cfg.HadoopTokenNetworks = f.tokenNetworks
	cfg.Leave = d.leave
	if f.auditLog != "" {
		audit, err := os.OpenFile(f.auditLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return fmt.Errorf("--audit-log: %w", err)
		}
		defer audit.Close()
		cfg.Audit = audit
	}
	return withHeapFloor(func() error { return namenode.Run(ctx, cfg) })
}

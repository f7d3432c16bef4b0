package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/datanode"
	"github.com/tusk/tusk/internal/bytesize"
	"github.com/tusk/tusk/internal/discover"
	"github.com/tusk/tusk/internal/home"
	"github.com/tusk/tusk/jobtracker"
	"github.com/tusk/tusk/namenode"
	"github.com/tusk/tusk/tasktracker"
)

const rackUsage = "`path` of this node's rack (default /default-rack)"

func namenodeCommand() *cobra.Command {
	var cfg namenode.Config
	var auditLog string
	common := &daemonFlags{role: home.Namenode}
	cmd := common.command("Run a namenode in the foreground", func(ctx context.Context, d daemon) error {
		cfg.Name, cfg.Dir, cfg.Listener, cfg.HTTP = d.name, d.dirs[0], d.listener, d.http
		cfg.Namenodes, cfg.Credential, cfg.Log, cfg.Bootstrap = d.namenodes, d.credential, d.log, common.bootstrap
		if auditLog != "" {
			f, err := os.OpenFile(auditLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
			if err != nil {
				return fmt.Errorf("--audit-log: %w", err)
			}
			defer f.Close()
			cfg.Audit = f
		}
		return withHeapFloor(func() error { return namenode.Run(ctx, cfg) })
	})
	flags := cmd.Flags()
	flags.BoolVar(&common.bootstrap, "bootstrap", false, "create a cluster if the folder is empty; without it an empty namenode joins one")
	flags.StringVar(&cfg.Superuser, "superuser", discover.User(), "with --bootstrap, the `user` who owns / and may do anything")
	flags.Var((*bytesize.Flag)(&cfg.BlockSize), "block-size", "block size of new files (default 128MiB)")
	flags.IntVar(&cfg.Replication, "replication", 0, "copies of new files (default 3)")
	flags.DurationVar(&cfg.DeadAfter, "dead-after", 0, "silence after which a datanode's blocks are copied again (default 5m)")
	flags.StringVar(&auditLog, "audit-log", "", "`file` that gets a line of JSON for each call that names a path")
	flags.BoolVar(&cfg.WebHDFSGateway, "webhdfs-gateway", false, gatewayUsage)
	doorFlags(flags, &cfg.HadoopNetworks, &cfg.HadoopSuperuser, &cfg.HTTPHosts)
	return cmd
}

func datanodeCommand() *cobra.Command {
	var cfg datanode.Config
	common := &daemonFlags{role: home.Datanode}
	cmd := common.command("Run a datanode in the foreground", func(ctx context.Context, d daemon) error {
		cfg.Name, cfg.Dirs, cfg.Listener, cfg.HTTP = d.name, d.dirs, d.listener, d.http
		cfg.Namenodes, cfg.Credential, cfg.Log = d.namenodes, d.credential, d.log
		return withHeapFloor(func() error { return datanode.Run(ctx, cfg) })
	})
	flags := cmd.Flags()
	flags.Lookup("dir").Usage += "; repeat it for each disk"
	flags.StringVar(&cfg.Rack, "rack", "", rackUsage)
	flags.Var((*bytesize.Flag)(&cfg.Reserve), "reserve", "space to keep free on each disk (default 1GiB, or a twentieth of the disk if less)")
	flags.Var((*bytesize.Flag)(&cfg.RepairRate), "repair-rate", "bytes a second to send for repairs (default 128MiB)")
	flags.Var((*bytesize.Flag)(&cfg.ScrubRate), "scrub-rate", "bytes a second to verify in the background (default 16MiB)")
	flags.DurationVar(&cfg.ScrubEvery, "scrub-every", 0, "time between background verifications of each replica (default 168h)")
	doorFlags(flags, &cfg.HadoopNetworks, &cfg.HadoopSuperuser, &cfg.HTTPHosts)
	return cmd
}

func jobtrackerCommand() *cobra.Command {
	var cfg jobtracker.Config
	common := &daemonFlags{role: home.Jobtracker}
	cmd := common.command("Run a jobtracker in the foreground", func(ctx context.Context, d daemon) error {
		cfg.Name, cfg.Dir, cfg.Listener, cfg.HTTP = d.name, d.dirs[0], d.listener, d.http
		cfg.Namenodes, cfg.Credential, cfg.Log = d.namenodes, d.credential, d.log
		return jobtracker.Run(ctx, cfg)
	})
	cmd.Flags().DurationVar(&cfg.DeadAfter, "dead-after", 0, "silence after which a tasktracker's tasks run elsewhere (default 30s)")
	cmd.Flags().IntVar(&cfg.KeepJobs, "keep-jobs", 0, "jobs to keep in the history (default 1000)")
	hostsFlag(cmd.Flags(), &cfg.HTTPHosts)
	return cmd
}

func tasktrackerCommand() *cobra.Command {
	var cfg tasktracker.Config
	common := &daemonFlags{role: home.Tasktracker}
	cmd := common.command("Run a tasktracker in the foreground", func(ctx context.Context, d daemon) error {
		cfg.Name, cfg.Dir, cfg.Listener, cfg.HTTP = d.name, d.dirs[0], d.listener, d.http
		cfg.Namenodes, cfg.Credential, cfg.Log = d.namenodes, d.credential, d.log
		return tasktracker.Run(ctx, cfg)
	})
	flags := cmd.Flags()
	flags.StringVar(&cfg.Rack, "rack", "", rackUsage)
	flags.IntVar(&cfg.Slots, "slots", 0, "tasks to run at once (default one a core, as memory allows)")
	flags.Var((*bytesize.Flag)(&cfg.Memory), "memory", "memory that tasks' budgets may add up to (default three quarters of the machine's)")
	flags.Var((*bytesize.Flag)(&cfg.CacheSize), "cache-size", "job files to keep for later jobs (default 10GiB)")
	return cmd
}

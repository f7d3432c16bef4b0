package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/daemon"
	"github.com/tusk/tusk/cmd/internal/localcluster"
	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/base/bytesize"
)

func upCommand() *cobra.Command {
	var o localcluster.Options
	var gateway, audit bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start the local cluster in the background",
		Long: `Start the local cluster in the background, and wait until it is ready.

Run again, it starts whichever daemons are down, and grows the cluster if asked.
Settings are remembered.`,
		Example: "  tusk up --namenodes 3 --workers 5 --block-size 1MiB",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkUp(cmd, o); err != nil {
				return err
			}
			if cmd.Flags().Changed("webhdfs-gateway") {
				o.Gateway = &gateway
			}
			if cmd.Flags().Changed("audit") {
				o.Audit = &audit
			}
			cluster, err := localCluster(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if err := cluster.Up(cmd.Context(), o); err != nil {
				return err
			}
			return printStatus(cmd, cluster)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Namenodes, "namenodes", 0, "number of namenodes: 3 outlive the loss of one, and 5 of two (default 1)")
	flags.IntVar(&o.Jobtrackers, "jobtrackers", 0,
		"number of jobtrackers: one is active, and the rest stand by (default 1)")
	flags.IntVar(&o.Workers, "workers", 0, "number of workers, each a datanode and a tasktracker (default 1)")
	flags.Var((*bytesize.Flag)(&o.BlockSize), "block-size", "block size of new files (default 128MiB)")
	flags.DurationVar(&o.DeadAfter, "dead-after", 0, "silence after which a worker is given up, such as 30s")
	flags.DurationVar(&o.Retention, "retention", 0, daemon.RetentionUsage+" (default 24h)")
	flags.Var((*bytesize.Flag)(&o.RepairRate), "repair-rate",
		"bytes a second that each datanode may send for repairs (default 128MiB)")
	flags.BoolVar(&gateway, "webhdfs-gateway", false, daemon.GatewayUsage)
	flags.BoolVar(&audit, "audit", false, "have the namenodes keep an audit log, beside their own")
	flags.IntVar(&o.Port, "port", 0, "serve clients on this `port` of the first namenode, such as 9000 (default 8020)")
	flags.IntVar(&o.PortBase, "port-base", 0, "use only `port` and the 99 after it (default Hadoop's ports, where free)")
	return cmd
}

// checkUp refuses a bad flag of "tusk up" before the value is saved in the cluster's record.
func checkUp(cmd *cobra.Command, o localcluster.Options) error {
	const lastBase = math.MaxUint16 + 1 - localcluster.PortSpan
	given := cmd.Flags().Changed
	switch {
	case given("namenodes") && (o.Namenodes < 1 || o.Namenodes > localcluster.MaxNamenodes):
		return fmt.Errorf("--namenodes must be from 1 to %d", localcluster.MaxNamenodes)
	case given("jobtrackers") && (o.Jobtrackers < 1 || o.Jobtrackers > localcluster.MaxJobtrackers):
		return fmt.Errorf("--jobtrackers must be from 1 to %d", localcluster.MaxJobtrackers)
	case given("workers") && (o.Workers < 1 || o.Workers > localcluster.MaxWorkers):
		return fmt.Errorf("--workers must be from 1 to %d", localcluster.MaxWorkers)
	case given("block-size") && (o.BlockSize == 0 || o.BlockSize%512 != 0):
		return errors.New("--block-size must be a multiple of 512 bytes, such as 1MiB")
	case given("dead-after") && o.DeadAfter < time.Second:
		return errors.New("--dead-after must be at least 1s")
	case given("port") && (o.Port < 1 || o.Port > math.MaxUint16):
		return fmt.Errorf("--port must be from 1 to %d", math.MaxUint16)
	case given("port-base") && (o.PortBase < 1 || o.PortBase > lastBase):
		return fmt.Errorf("--port-base must be from 1 to %d", lastBase)
	case given("retention"):
		return daemon.CheckRetention(o.Retention)
	}
	return nil
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the local cluster; its data stays",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := localCluster(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			switch stopped, err := cluster.Down(cmd.Context()); {
			case err != nil:
				return err
			case stopped == 0:
				cmd.PrintErrf("tusk: nothing is running in %s\n", cluster.Home)
			default:
				cmd.PrintErrf("tusk: stopped the local cluster; its data stays in %s\n", cluster.Home)
			}
			return nil
		},
	}
}

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the local cluster's daemons",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := localCluster(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if !asJSON {
				return printStatus(cmd, cluster)
			}
			nodes, err := cluster.Status(cmd.Context())
			if err != nil {
				return err
			}
			return output.JSON(cmd.OutOrStdout(), map[string][]localcluster.NodeStatus{"nodes": nodes})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func logsCommand() *cobra.Command {
	var o localcluster.LogOptions
	cmd := &cobra.Command{
		Use:   "logs NODE",
		Short: "Show the logs of the local cluster's daemons",
		Long: `Show the logs of the local cluster's daemons.

NODE is a name or a role from "tusk status", or both as in datanode-worker1.
The logs of several daemons are merged by time. For a job's logs, use "mrjob logs".`,
		Example: "  tusk logs namenode1\n  tusk logs -f -n 20 datanode",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, err := localCluster(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return cluster.Logs(cmd.Context(), cmd.OutOrStdout(), args[0], o)
		},
	}
	cmd.Flags().IntVarP(&o.Tail, "tail", "n", 0, "show only the last `N` lines")
	cmd.Flags().BoolVarP(&o.Follow, "follow", "f", false, "go on showing new lines")
	return cmd
}

func printStatus(cmd *cobra.Command, cluster *localcluster.Cluster) error {
	nodes, err := cluster.Status(cmd.Context())
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		cmd.PrintErrf("tusk: there is no cluster in %s; start one with \"tusk up\"\n", cluster.Home)
		return nil
	}
	return writeNodes(cmd.OutOrStdout(), nodes)
}

func writeNodes(w io.Writer, nodes []localcluster.NodeStatus) error {
	table := output.Table(w)
	fmt.Fprintln(table, "NAME\tROLE\tADDRESS\tHTTP\tPID\tSTATE")
	for _, n := range nodes {
		pid, state := fmt.Sprint(n.PID), "up"
		switch {
		case !n.Up:
			pid, state = "-", "down"
		case n.Waiting != "":
			state = "waiting: " + n.Waiting
		case n.Leader:
			state = "leader"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", n.Name, n.Role, n.Addr, n.HTTP, pid, state)
	}
	if address := consoleURL(nodes); address != "" {
		fmt.Fprintf(table, "\nConsole: %s (sign in with \"tusk ui\")\n", address)
	}
	return table.Flush()
}

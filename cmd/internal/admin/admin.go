// Package admin implements the tusk commands that change a running cluster's members, users and
// groups, move its blocks and back it up.
//
// Each command may be interrupted and run again. A command that could lose data says what would be
// lost, and goes ahead only with --yes.
package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// ErrUnconfirmed is the error of a command that has printed what it may lose, and was not given
// --yes.
var ErrUnconfirmed = errors.New("nothing was changed; to go ahead, run it again with --yes")

// A Host has the functions by which the commands find a cluster and change the local one. Package
// cli supplies them.
type Host struct {
	// ClusterFlag adds the flag that names a cluster, and returns a function that finds it.
	ClusterFlag func(*pflag.FlagSet) func(context.Context) (client.Config, error)
	// Retire stops a node that has been removed from a cluster and drops it from the local
	// cluster's record. It does nothing, and reports false, if that cluster is not the local one.
	Retire func(ctx context.Context, cluster client.Config, role clusterdir.Role, addr string) (bool, error)
}

// Commands returns the subcommands of tusk that this package implements.
func Commands(h Host) []*cobra.Command {
	return []*cobra.Command{
		h.drainCommand(), h.forgetCommand(), h.rebalanceCommand(),
		h.removeNamenodeCommand(), h.backupCommand(), h.userCommand(), h.groupCommand(),
	}
}

// parentCommand returns a command that only has subcommands.
func parentCommand(name, summary string, subcommands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: summary,
		// Without Args and RunE, a misspelt subcommand such as "tusk user revok" would print the
		// help and exit with 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	parent.AddCommand(subcommands...)
	return parent
}

// A session holds one command's connection to a cluster.
type session struct {
	Host
	cmd     *cobra.Command
	config  client.Config
	admin   fspb.AdminServiceClient
	cluster fspb.ClusterServiceClient
	users   fspb.UserServiceClient

	shown   string // the last progress line that was printed
	shownAt time.Time
}

// connected gives cmd the flag --namenodes, and a body that connects to the cluster and then calls
// run.
func (h Host) connected(cmd *cobra.Command, run func(context.Context, *session, []string) error) *cobra.Command {
	cluster := h.ClusterFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := cluster(cmd.Context())
		if err != nil {
			return err
		}
		conn, err := failover.Dial(cfg.Namenodes, auth.Secret(cfg.Credential))
		if err != nil {
			return err
		}
		defer conn.Close()
		s := &session{
			Host: h, cmd: cmd, config: cfg,
			admin:   fspb.NewAdminServiceClient(conn),
			cluster: fspb.NewClusterServiceClient(conn),
			users:   fspb.NewUserServiceClient(conn),
		}
		return run(rpc.WithUser(cmd.Context(), cfg.User), s, args)
	}
	return cmd
}

func (s *session) notef(format string, args ...any) {
	s.cmd.PrintErrln("tusk:", output.Printable(fmt.Sprintf(format, args...)))
}

// progressf prints a progress line, but at most once a second, and only if the line differs from
// the last one.
func (s *session) progressf(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); line != s.shown && time.Since(s.shownAt) >= time.Second {
		s.shown, s.shownAt = line, time.Now()
		s.notef("%s", line)
	}
}

func (s *session) datanodes(ctx context.Context) ([]*fspb.DatanodeReport, error) {
	resp, err := s.cluster.ListDatanodes(ctx, &fspb.ListDatanodesRequest{})
	return resp.GetDatanodes(), err
}

// findWorker returns the one datanode whose name, address or storage ID is word.
func findWorker(all []*fspb.DatanodeReport, word string) (*fspb.Datanode, error) {
	var found []*fspb.Datanode
	var choices []string
	for _, report := range all {
		if n := report.Node; slices.Contains([]string{n.Name, n.Addr, n.StorageId}, word) {
			found, choices = append(found, n), append(choices, fmt.Sprintf("%s (%s, %s)", n.StorageId, n.Addr, liveness(n)))
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf(`the cluster has no worker %q; "hdfs dfsadmin -report" lists them`, word)
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%q could mean several datanodes; name one by its ID: %s", word, strings.Join(choices, ", "))
}

func live(n *fspb.Datanode) bool { return n.Liveness == fspb.Liveness_LIVENESS_LIVE }

func liveness(n *fspb.Datanode) string {
	return strings.ToLower(strings.TrimPrefix(n.Liveness.String(), "LIVENESS_"))
}

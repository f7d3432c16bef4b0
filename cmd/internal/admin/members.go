package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/proto/fspb"
)

func (h Host) forgetCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "forget WORKER",
		Short: "Take a dead or drained worker out of the cluster",
		Long: `Take a dead or drained worker out of the cluster, so that it is no longer waited for.

If it has the last copy of any block, the files are listed, and nothing changes
without --yes. Its disks are left alone: if it is ever started again, its replicas
count again.`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "go ahead even if files lose their last copy")
	return h.connected(cmd, func(ctx context.Context, s *session, args []string) error {
		return s.forget(ctx, args[0], yes)
	})
}

func (s *session) forget(ctx context.Context, name string, yes bool) error {
	all, err := s.datanodes(ctx)
	if err != nil {
		return err
	}
	node, err := findWorker(all, name)
	if err != nil {
		return err
	}
	// Only a worker that is not live is checked for holding a block's last replica, because the namenode forgets a live
	// worker only after it has been drained.
	if !live(node) {
		lost, err := s.listLastCopies(ctx, node)
		if err != nil {
			return err
		}
		if lost > 0 {
			s.notef("%s would lose the last copy of a block: no live worker has what %s does",
				english.Plural(lost, "file", ""), node.Name)
		}
		if lost > 0 && !yes {
			return ErrUnconfirmed
		}
	}
	if _, err := s.admin.Forget(ctx, &fspb.ForgetRequest{StorageId: node.StorageId}); err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(r *fspb.DatanodeReport) bool { return r.Node != node && r.Node.Addr == node.Addr }) {
		s.notef("forgot %s", node.Name) // another datanode now has this address, and must not be stopped
		return nil
	}
	return s.retire(ctx, clusterdir.Datanode, node.Addr, "forgot "+node.Name)
}

// listLastCopies prints the files that have the last replica of a block on node, and returns their
// number.
func (s *session) listLastCopies(ctx context.Context, node *fspb.Datanode) (int, error) {
	files := map[string]bool{}
	for req := (&fspb.ListHoldingsRequest{StorageId: node.StorageId}); ; {
		page, err := s.admin.ListHoldings(ctx, req)
		if err != nil {
			return 0, err
		}
		for _, h := range page.Holdings {
			if h.Last && h.Path != "" && !files[h.Path] {
				files[h.Path] = true
				fmt.Fprintln(s.cmd.OutOrStdout(), output.Printable(h.Path))
			}
		}
		if req.After = page.Next; page.Next == 0 {
			return len(files), nil
		}
	}
}

func (s *session) retire(ctx context.Context, role clusterdir.Role, addr, done string) error {
	switch local, err := s.Retire(ctx, s.config, role, addr); {
	case err != nil:
		return fmt.Errorf("%s, but cannot take it out of the local cluster: %w", done, err)
	case local:
		s.notef("%s, and took it out of the local cluster", done)
	default:
		s.notef("%s; stop its service, and keep that from starting again", done)
	}
	return nil
}

func (h Host) removeNamenodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-namenode NAME",
		Short: "Take a namenode out of the cluster, while it serves",
		Long: `Take a namenode out of the cluster, while it serves. If it is running, it hands
over any lead and stops. This is refused if the others would have no quorum.

To add a namenode, start one with an empty directory. To replace one, stop it and start
an empty one under its name.`,
		Args: cobra.ExactArgs(1),
	}
	return h.connected(cmd, func(ctx context.Context, s *session, args []string) error {
		list, err := s.admin.ListNamenodes(ctx, &fspb.ListNamenodesRequest{})
		if err != nil {
			return err
		}
		var names []string
		for _, n := range list.Namenodes {
			if names = append(names, n.Name); n.Name != args[0] {
				continue
			}
			if _, err := s.admin.RemoveNamenode(ctx, &fspb.RemoveNamenodeRequest{RaftId: n.RaftId}); err != nil {
				return fmt.Errorf("remove %s: %w", n.Name, err)
			}
			left := len(list.Namenodes) - 1
			s.notef("%s left, of which %d may be lost", english.Plural(left, "namenode is", "namenodes are"), (left-1)/2)
			return s.retire(ctx, clusterdir.Namenode, n.Addr, "removed "+n.Name)
		}
		slices.Sort(names)
		return fmt.Errorf("the cluster has no namenode %q, only %s", args[0], strings.Join(names, ", "))
	})
}

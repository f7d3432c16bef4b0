package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/proto/fspb"
)

func (h Host) drainCommand() *cobra.Command {
	var cancel bool
	cmd := &cobra.Command{
		Use:   "drain WORKER...",
		Short: "Move all blocks off workers, and wait until they are safe elsewhere",
		Long: `Move all blocks off workers, and wait until they are safe elsewhere.

From now on a worker takes no blocks, and does not count as registered. It gives
up a replica only once the block has all its copies on others, and one of those
has passed its checksums. The cluster carries on with this if the command is
interrupted; run it again to see the progress.`,
		Example: "  tusk drain worker3 && tusk forget worker3",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().BoolVar(&cancel, "cancel", false, "put the workers back in service")
	return h.connected(cmd, func(ctx context.Context, s *session, names []string) error {
		err := s.drain(ctx, names, cancel)
		if err != nil && ctx.Err() != nil {
			return errors.New(`interrupted; the cluster carries on, and "tusk drain --cancel" stops it`)
		}
		return err
	})
}

// usualCopies is the default replication. A drain that leaves fewer workers than this prints a
// warning.
const usualCopies = 3

func (s *session) drain(ctx context.Context, names []string, cancel bool) error {
	all, err := s.datanodes(ctx)
	if err != nil {
		return err
	}
	nodes := make([]*fspb.Datanode, len(names))
	for i, name := range names {
		if nodes[i], err = findWorker(all, name); err != nil {
			return err
		}
	}
	staying := slices.DeleteFunc(all, func(r *fspb.DatanodeReport) bool {
		return r.Node.Draining || slices.Contains(nodes, r.Node)
	})
	alive := func(r *fspb.DatanodeReport) bool { return r.Node.Liveness != fspb.Liveness_LIVENESS_DEAD }
	// Draining every worker is refused here, before any drain starts. The namenode would refuse
	// only the last worker, and the others would then drain into that one.
	if !cancel && !slices.ContainsFunc(staying, alive) {
		return fmt.Errorf("no other worker could take the blocks of %s; add one first", strings.Join(names, ", "))
	}
	for _, node := range nodes {
		if _, err := s.admin.Drain(ctx, &fspb.DrainRequest{StorageId: node.StorageId, Cancel: cancel}); err != nil {
			return err
		}
	}
	if cancel {
		return nil
	}
	if n := len(staying); n < usualCopies {
		s.notef("with %s left in service, no block will have more than %s",
			english.Plural(n, "worker", ""), english.Plural(n, "copy", "copies"))
	}
	for _, node := range nodes {
		if err := s.awaitDrained(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) awaitDrained(ctx context.Context, node *fspb.Datanode) error {
	for pace := (backoff.Backoff{Min: 20 * time.Millisecond, Max: time.Second}); ; {
		page, err := s.admin.ListHoldings(ctx, &fspb.ListHoldingsRequest{StorageId: node.StorageId})
		if err != nil {
			return err
		}
		all, err := s.datanodes(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(r *fspb.DatanodeReport) bool { return r.Node.StorageId == node.StorageId })
		switch {
		case i < 0 || !all[i].Node.Draining:
			return fmt.Errorf("%s is no longer draining: someone has cancelled that, or forgotten it", node.Name)
		case all[i].Drained:
			s.notef(`%s is drained; "tusk forget %[1]s" takes it out of the cluster`, node.Name)
			return nil
		}
		s.progressf("%s: %s%s", node.Name, remainder(all[i].Usage, page), obstacle(all[i].Node, all, page))
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
}

// remainder says how many blocks a draining datanode has left. If they do not fit in one page of
// the listing, it uses the count from the datanode's last heartbeat.
func remainder(usage *fspb.Usage, page *fspb.ListHoldingsResponse) string {
	if page.Next == 0 {
		return english.Plural(len(page.Holdings), "block", "") + " left"
	}
	return fmt.Sprintf("%s blocks left (%s)", humanize.Comma(usage.GetReplicas()), size(usage.GetUsed()))
}

// obstacle returns a clause for the progress line that says what may keep a drain from finishing,
// or "" if nothing does.
func obstacle(node *fspb.Datanode, all []*fspb.DatanodeReport, page *fspb.ListHoldingsResponse) string {
	if !live(node) {
		return fmt.Sprintf(`; it is %s: start it, or run "tusk forget %s"`, liveness(node), node.Name)
	}
	for _, h := range page.Holdings {
		switch {
		case h.Open:
			return fmt.Sprintf("; waiting for the writer of %s", h.Path)
		case h.Last && !h.Sound:
			return fmt.Sprintf("; no live worker has a valid copy of a block of %s: "+
				"start those that are down, or delete the file", h.Path)
		}
	}
	for _, r := range all {
		switch other := r.Node; {
		case other.Draining:
		case !live(other):
			return fmt.Sprintf("; some may need %s, which is %s: start it, or forget it", other.Name, liveness(other))
		case r.Usage.GetAvailable() < r.Usage.GetCapacity()/100:
			return fmt.Sprintf("; some may need %s, which is nearly full: free some space, or add a worker", other.Name)
		}
	}
	return ""
}

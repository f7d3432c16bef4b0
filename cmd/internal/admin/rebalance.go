package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/cmd/internal/balancer"
	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/bytesize"
	"github.com/tusk/tusk/proto/fspb"
)

// maxFailures is how many rounds in a row may fail before a rebalance gives up. A few failures are
// normal, because a block may change while it is being moved.
const maxFailures = 10

func (h Host) rebalanceCommand() *cobra.Command {
	rate, threshold := bytesize.Flag(64<<20), 10.0
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Move blocks from the fullest workers to the emptiest",
		Long: `Move blocks from the fullest workers to the emptiest, until each holds its share.

A worker's share is in proportion to its room. No block has fewer copies at any moment,
or is left on one rack. Blocks move only while the command runs.`,
		Example: "  tusk rebalance --rate 200MiB",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if rate > 0 && threshold >= 0 && threshold <= 100 {
				return nil
			}
			return errors.New("--rate must be more than 0, and --threshold from 0 to 100")
		},
	}
	cmd.Flags().Var(&rate, "rate", "bytes a second to move, on average, in the whole cluster")
	cmd.Flags().Lookup("rate").DefValue = "64MiB"
	cmd.Flags().Float64Var(&threshold, "threshold", threshold,
		"`percent` of its share by which a worker may differ from it")
	return h.connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		nodes, err := s.measure(ctx)
		if err != nil {
			return err
		}
		return s.rebalance(ctx, balancer.New(nodes, threshold/100), int64(rate))
	})
}

// measure returns the used and available space of each worker in service. It waits for a new
// heartbeat from each, so that the figures include the latest writes.
func (s *session) measure(ctx context.Context) (nodes []balancer.Node, _ error) {
	stale := map[string]int64{}
	for first := true; ; first = false {
		all, err := s.datanodes(ctx)
		if err != nil {
			return nil, err
		}
		all = slices.DeleteFunc(all, func(r *fspb.DatanodeReport) bool { return !live(r.Node) || r.Node.Draining })
		nodes = nil
		for _, r := range all {
			if first {
				stale[r.Node.StorageId] = r.LastContactMs
			}
			if r.LastContactMs != stale[r.Node.StorageId] {
				nodes = append(nodes, balancer.Node{
					ID: r.Node.StorageId, Used: r.Usage.GetUsed(), Available: r.Usage.GetAvailable(),
				})
			}
		}
		// The wait for new heartbeats ends even if a worker sends none, because that worker soon stops counting as live.
		if len(nodes) == len(all) {
			return nodes, nil
		}
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (s *session) rebalance(ctx context.Context, plan *balancer.Plan, rate int64) error {
	var moved int64
	began, failures := time.Now(), 0
	for moves := plan.Next(); moves != nil; moves = plan.Next() {
		start := time.Now()
		results, err := s.move(ctx, moves, rate)
		if err != nil {
			return err
		}
		var bytes int64
		var failure string
		for i, r := range results {
			plan.Moved(moves[i], r.Bytes, r.Next)
			bytes, failure = bytes+r.Bytes, cmp.Or(failure, r.Failure)
		}
		if moved += bytes; bytes > 0 {
			failures = 0
		} else if failure != "" {
			if failures++; failures == maxFailures {
				return fmt.Errorf("blocks do not move: %s", failure)
			}
		}
		left, _ := plan.Excess()
		s.progressf("moved %s; at most %s to go", size(moved), size(left))
		due := time.Duration(float64(bytes) / float64(rate) * float64(time.Second))
		if err := backoff.Sleep(ctx, due-time.Since(start)); err != nil {
			return err
		}
	}
	outcome := "every worker is within the threshold of its share"
	if left, even := plan.Excess(); !even {
		outcome = size(left) + " more is out of place, in blocks that are too large to help, in use, or needed where they are"
	}
	s.notef("moved %s in %s; %s", size(moved), time.Since(began).Round(100*time.Millisecond), outcome)
	return nil
}

// move runs one round of moves at once, sized to take about a second at the given rate.
func (s *session) move(ctx context.Context, moves []balancer.Move, rate int64) ([]*fspb.MoveBlocksResponse, error) {
	results := make([]*fspb.MoveBlocksResponse, len(moves))
	var calls errgroup.Group
	for i, m := range moves {
		calls.Go(func() (err error) {
			results[i], err = s.admin.MoveBlocks(ctx, &fspb.MoveBlocksRequest{
				From: m.From, To: m.To, After: m.After, EnoughBytes: min(m.Enough, rate/int64(len(moves))), MaxBytes: m.Most,
			})
			return err
		})
	}
	return results, calls.Wait()
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

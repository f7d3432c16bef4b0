package blockmanager

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// After a count, the next waits censusRest times as long as it took.
	censusRest = 10
	// censusWait is how long a caller waits for a new count, if there is an old one.
	censusWait = time.Second
)

// A census counts the blocks whenever someone wants to know, and in a bounded
// share of the time however many do.
type census struct {
	wanted signal

	mu      sync.Mutex
	last    *fspb.CountBlocksResponse
	resting bool
	next    chan struct{} // closed, and replaced, with each count
}

func (c *census) latest() (last *fspb.CountBlocksResponse, resting bool, next <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last, c.resting, c.next
}

// CountBlocks tells how the closed blocks stand, or stood a moment ago.
func (s *Steward) CountBlocks(ctx context.Context) (*fspb.CountBlocksResponse, error) {
	if last, resting, next := s.census.latest(); !resting {
		s.census.wanted.raise()
		var enough <-chan time.Time
		if last != nil {
			enough = time.After(censusWait)
		}
		select {
		case <-next:
		case <-enough:
		case <-s.healer.stopped:
			return nil, errcode.NotLeader.Errorf("this namenode stopped leading before it had counted the blocks")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	last, _, _ := s.census.latest()
	count := proto.CloneOf(last)
	count.CopiesUnderWay = s.healer.copying.Load()
	return count, nil
}

func (s *Steward) takeCensus(ctx context.Context) error {
	began, count := time.Now(), &fspb.CountBlocksResponse{CopiesMade: s.healer.copied.Load()}
	for after, more := uint64(0), true; more; {
		// A view that stayed open throughout would keep the database from growing.
		err := s.State.View(func(v *fsm.View) error {
			cluster := s.Cluster(v)
			var page []*fsmpb.Block
			page, more = v.Blocks(after)
			for _, b := range page {
				if after = b.Id; b.Open {
					continue
				}
				// Deleting a file that has lost a block ends the alarm, though the file is retained.
				if live := len(cluster.Examine(b).Sources); live > 0 || !v.IsDeleted(b.File) {
					tally(count, live, cluster, b.Replication)
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}

	c := &s.census
	c.mu.Lock()
	close(c.next)
	c.last, c.resting, c.next = count, true, make(chan struct{})
	c.mu.Unlock()
	err := backoff.Sleep(ctx, censusRest*time.Since(began))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resting = false
	return err
}

func tally(count *fspb.CountBlocksResponse, live int, cluster placement.Cluster, replication int32) {
	count.Blocks++
	switch wanted := cluster.Wanted(replication); {
	case live == 0:
		count.Missing++
	case live < wanted:
		count.UnderReplicated++
		count.CopiesNeeded += int64(wanted - live)
	}
}

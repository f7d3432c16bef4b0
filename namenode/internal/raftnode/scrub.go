package raftnode

import (
	"context"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

const scrubEvery = time.Hour

// Scrub looks for damage that no call has met, at once and then regularly, until
// ctx ends. A damaged state ends its health, which stops the namenode. A damaged
// snapshot is replaced.
func (n *Node) Scrub(ctx context.Context) {
	tick := time.NewTicker(scrubEvery)
	defer tick.Stop()
	for n.state.Verify(ctx) == nil {
		for due := false; !due; {
			n.mendSnapshot(ctx)
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
				due = true
			case <-n.directory.snapshots.Damage:
			}
		}
	}
}

// mendSnapshot returns once the latest snapshot, if any, can be read.
func (n *Node) mendSnapshot(ctx context.Context) {
	pace := backoff.Backoff{Min: 100 * time.Millisecond, Max: time.Minute}
	for {
		damage := n.directory.snapshots.Verify()
		if damage == nil {
			return
		}
		n.cfg.Log.Warn("taking a new snapshot", "error", damage)
		n.snapshot(ctx)
		if pace.Wait(ctx) != nil {
			return
		}
	}
}

// snapshot has Raft take one, and waits for that or for ctx.
func (n *Node) snapshot(ctx context.Context) {
	ctx, done := context.WithCancel(ctx)
	n.futures.Go(func() {
		defer done()
		_ = n.raft.Snapshot().Error() // Raft logs it
	})
	<-ctx.Done()
}

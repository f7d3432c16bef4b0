package raftnode

import (
	"context"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

const scrubEvery = time.Hour

// Scrub verifies the state and the latest snapshot, at once and then every scrubEvery until ctx
// ends, to find corruption that no call has run into. A corrupt state stops the namenode. A corrupt
// snapshot is replaced.
func (n *Node) Scrub(ctx context.Context) {
	tick := time.NewTicker(scrubEvery)
	defer tick.Stop()
	for n.state.Verify(ctx) == nil {
		for due := false; !due; {
			n.repairSnapshot(ctx)
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
				due = true
			case <-n.storage.snapshots.Unreadable:
			}
		}
	}
}

// repairSnapshot takes new snapshots, with backoff, until the latest snapshot is valid or ctx ends.
func (n *Node) repairSnapshot(ctx context.Context) {
	pace := backoff.Backoff{Min: 100 * time.Millisecond, Max: time.Minute}
	for {
		corruption := n.storage.snapshots.Verify()
		if corruption == nil {
			return
		}
		n.cfg.Log.Warn("taking a new snapshot", "error", corruption)
		n.snapshot(ctx)
		if pace.Wait(ctx) != nil {
			return
		}
	}
}

// snapshot asks Raft to take a snapshot, and waits until that is done or ctx ends.
func (n *Node) snapshot(ctx context.Context) {
	ctx, done := context.WithCancel(ctx)
	n.futures.Go(func() {
		defer done()
		_ = n.raft.Snapshot().Error() // Raft logs the error
	})
	<-ctx.Done()
}

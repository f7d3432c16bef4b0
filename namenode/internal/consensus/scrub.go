package consensus

import (
	"context"
	"time"

	"github.com/tusk/tusk/internal/retry"
)

const scrubEvery = time.Hour

// Scrub looks for damage that no call has met, at once and then regularly, until
// ctx ends. A damaged state ends its health, which stops the namenode. A damaged
// snapshot is replaced.
func (n *Node) Scrub(ctx context.Context) {
	tick := time.NewTicker(scrubEvery)
	defer tick.Stop()
	for pace := (retry.Backoff{Min: 100 * time.Millisecond, Max: time.Minute}); n.state.Verify(ctx) == nil; {
		if damage := n.folder.snapshots.Verify(); damage != nil {
			n.cfg.Log.Warn("taking a new snapshot", "error", damage)
			n.snapshot(ctx)
			_ = pace.Wait(ctx) // the damage has left a token, so it is checked again
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-n.folder.snapshots.Damage:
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

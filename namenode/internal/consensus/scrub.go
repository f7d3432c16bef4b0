package consensus

import (
	"context"
	"time"

	"github.com/tusk/tusk/internal/retry"
)

const scrubEvery = time.Hour

// Scrub looks for damage that no call has met, at once and then regularly, until
// ctx ends. Damage to the state ends its health, which stops the namenode.
func (n *Node) Scrub(ctx context.Context) error {
	for {
		if n.state.Verify(ctx) != nil || retry.Sleep(ctx, scrubEvery) != nil {
			return nil // Lead reports the state's health
		}
	}
}

// Package backoff provides exponential backoff with jitter, for the pauses between retries. The caller
// limits the number of retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Backoff is a pause that starts at Min and grows by half at each Wait, up to Max.
type Backoff struct {
	Min, Max time.Duration

	last time.Duration
}

// Wait pauses, with jitter so that callers who failed together spread out. It
// returns early, with the cause, if ctx ends.
func (b *Backoff) Wait(ctx context.Context) error {
	b.last = min(max(b.last+b.last/2, b.Min), b.Max)
	return Sleep(ctx, b.last-rand.N(b.last/4+1))
}

// Reset makes the next pause the shortest again.
func (b *Backoff) Reset() { b.last = 0 }

// Sleep pauses for d. It returns early, with the cause, if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Package shutdown is how a daemon that is asked to go, rather than told to stop,
// first hands on its work.
package shutdown

import (
	"context"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

// After returns a context that ends with ctx, or else once asked has been closed
// and handOn has returned. Calling stop ends it too, and waits for handOn.
func After(ctx context.Context, asked <-chan struct{}, handOn func(context.Context)) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer cancel()
		select {
		case <-asked:
			handOn(ctx)
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		cancel()
		watcher.Wait()
	}
}

// Asked reports whether asked has been closed.
func Asked(asked <-chan struct{}) bool {
	select {
	case <-asked:
		return true
	default:
		return false
	}
}

// Linger returns once busy reports false, the limit has passed or ctx has ended.
func Linger(ctx context.Context, limit time.Duration, busy func() bool) {
	for deadline := time.Now().Add(limit); busy() && time.Now().Before(deadline); {
		if backoff.Sleep(ctx, 10*time.Millisecond) != nil {
			return
		}
	}
}

// Package shutdown is how a daemon that is asked to go, rather than told to stop,
// first hands on its work.
package shutdown

import (
	"context"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

// AfterHandOff returns a context that ends with ctx, or else once asked has been closed
// and handOn has returned. Calling stop ends it too, and waits for handOn.
func AfterHandOff(ctx context.Context, requested <-chan struct{}, handOff func(context.Context)) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer cancel()
		select {
		case <-requested:
			handOff(ctx)
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		cancel()
		watcher.Wait()
	}
}

// Requested reports whether asked has been closed.
func Requested(requested <-chan struct{}) bool {
	select {
	case <-requested:
		return true
	default:
		return false
	}
}

// WaitWhile returns once busy reports false, the limit has passed or ctx has ended.
func WaitWhile(ctx context.Context, limit time.Duration, busy func() bool) {
	for deadline := time.Now().Add(limit); busy() && time.Now().Before(deadline); {
		if backoff.Sleep(ctx, 10*time.Millisecond) != nil {
			return
		}
	}
}

// Package shutdown implements graceful shutdown: on SIGTERM a daemon hands off its work before it
// exits; on SIGINT it exits at once.
package shutdown

import (
	"context"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

// AfterHandOff returns the context under which a daemon runs. When requested is closed, handOff is
// called, and the context ends once handOff has returned. The context also ends with ctx. Calling stop
// ends the context too, and waits for handOff.
func AfterHandOff(
	ctx context.Context, requested <-chan struct{}, handOff func(context.Context),
) (_ context.Context, stop func()) {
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

// Requested reports whether a graceful shutdown has been requested, by the closing of the channel.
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

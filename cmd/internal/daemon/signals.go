package daemon

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// stopSignals turns signals into the two ways that a daemon stops. SIGTERM closes leave, which asks
// the daemon to hand off its work first. SIGINT, or any second signal, ends the returned context at
// once. That context does not end with parent, because parent ends at either signal.
func stopSignals(parent context.Context) (_ context.Context, leave <-chan struct{}, release func()) {
	signals, asked := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	if parent.Err() != nil {
		cancel()
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer signal.Stop(signals) // so that a further signal kills the process
		defer cancel()
		for first := true; ; first = false {
			select {
			case sig := <-signals:
				if sig != syscall.SIGTERM || !first {
					return
				}
				close(asked)
			case <-ctx.Done():
				return
			}
		}
	})
	return ctx, asked, func() {
		cancel()
		watcher.Wait()
	}
}

package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// stopSignals tells daemons how to stop. SIGTERM closes leave, so that they hand on
// their work first. SIGINT, or any second signal, ends the context. The parent's
// own end is ignored from now on, since it cannot tell the two apart.
func stopSignals(parent context.Context) (_ context.Context, leave <-chan struct{}, release func()) {
	signals, asked := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	if parent.Err() != nil {
		cancel()
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer signal.Stop(signals) // one more kills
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

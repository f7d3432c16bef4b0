package rpcserver

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/base/errcode"
)

const (
	// diskReadTimeout is how long one read of a replica may take. Timing out is cheap: the namenode just
	// tries another replica.
	diskReadTimeout = 15 * time.Second
	// maxHung is how many reads may be hung before new ones are rejected, since each hung read occupies an OS
	// thread.
	maxHung = 8
)

// A watchdog fails RPCs whose disk reads have stopped making progress. A blocked read cannot be interrupted,
// so its goroutine is abandoned, and counted until it returns.
type watchdog struct {
	timeout time.Duration // zero means diskReadTimeout

	mu   sync.Mutex
	hung []uint64 // the block ID of each abandoned read
}

// watch runs work, which reads a block from disk, and returns its error. It returns an Unavailable
// error instead as soon as one of work's reads times out, or at once if this block's read or too
// many others are already hung.
func (w *watchdog) watch(ctx context.Context, block uint64, work func(context.Context, diskTimer) error) error {
	errHung := errcode.Unavailable.Errorf("the disk hangs on block %d; repair it, or stop this datanode", block)
	w.mu.Lock()
	refused := len(w.hung) >= maxHung || slices.Contains(w.hung, block)
	w.mu.Unlock()
	if refused {
		return errHung
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := cmp.Or(w.timeout, diskReadTimeout)
	timer, done := diskTimer{time.NewTimer(timeout), timeout}, make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = work(ctx, timer)
	}()
	select {
	case <-done:
		return err
	case <-timer.C:
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.hung = append(w.hung, block)
	go func() {
		<-done
		w.mu.Lock()
		defer w.mu.Unlock()
		i := slices.Index(w.hung, block)
		w.hung = slices.Delete(w.hung, i, i+1)
	}()
	return errHung
}

// A diskTimer measures how long a call has been waiting for the disk. It is already running when the call
// starts.
type diskTimer struct {
	*time.Timer
	timeout time.Duration
}

// wrapThrottle returns a Throttle that stops the timer while throttle waits, and restarts it for the read
// that follows.
func (t diskTimer) wrapThrottle(throttle replicastore.Throttle) replicastore.Throttle {
	return func(ctx context.Context, n int) error {
		t.Stop()
		defer t.Reset(t.timeout)
		return throttle(ctx, n)
	}
}

// A timedStream reads a replica that is being copied to another datanode. It stops the hung-disk
// timer after each read, so that time spent sending does not count as time waiting for the disk.
type timedStream struct {
	io.Reader
	timer diskTimer
}

func (s timedStream) Read(p []byte) (int, error) {
	defer s.timer.Stop()
	return s.Reader.Read(p)
}

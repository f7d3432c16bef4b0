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
	// readPatience is how long the disk may take over one read of a replica. Giving
	// up costs only a turn to another replica.
	readPatience = 15 * time.Second
	// maxHung is how many reads may hang before no more are started, since each
	// holds a thread.
	maxHung = 8
)

// A watchdog ends calls whose disk has stopped making progress. Nothing can
// interrupt the read itself, so it is left behind, and counted until it returns.
type watchdog struct {
	patience time.Duration // zero means readPatience

	mu   sync.Mutex
	hung []uint64 // the block of each read that was left behind
}

// watch returns the error of work, unless that hangs on the disk.
func (w *watchdog) watch(ctx context.Context, block uint64, work func(context.Context, diskTimer) error) error {
	errHung := errcode.Unavailable.Errorf("the disk hangs on block %d; mend it, or stop this datanode", block)
	w.mu.Lock()
	refused := len(w.hung) >= maxHung || slices.Contains(w.hung, block)
	w.mu.Unlock()
	if refused {
		return errHung
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	patience := cmp.Or(w.patience, readPatience)
	timer, done := diskTimer{time.NewTimer(patience), patience}, make(chan struct{})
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

// A diskTimer runs while work waits for the disk, as it does at its start.
type diskTimer struct {
	*time.Timer
	patience time.Duration
}

// after returns a pace that starts the timer afresh once the given one lets a
// read go ahead.
func (t diskTimer) after(pace replicastore.Pace) replicastore.Pace {
	return func(ctx context.Context, n int) error {
		t.Stop()
		defer t.Reset(t.patience)
		return pace(ctx, n)
	}
}

// A timedStream stops the timer after each read, so that the receiver's time is
// not held against the disk.
type timedStream struct {
	io.Reader
	timer diskTimer
}

func (s timedStream) Read(p []byte) (int, error) {
	defer s.timer.Stop()
	return s.Reader.Read(p)
}

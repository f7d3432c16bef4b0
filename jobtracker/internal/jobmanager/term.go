// Package jobmanager is a jobtracker for as long as it holds the lease under one
// epoch. It feeds the scheduler its events and carries out its actions.
//
// A term never guesses. When a change to the store may or may not have been
// made, or is fenced, the term ends, and the next starts from the records: it
// finishes tidying the jobs that had ended, and carries on with the others. They
// keep their committed tasks, and the finished maps that workers still hold.
package jobmanager

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/jobtracker/internal/jobstore"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
)

// parallelWrites bounds the commits, failures and ends of jobs that are being
// recorded at once. A crowd of them would starve the renewal of the lease.
const parallelWrites = 32

// turns bounds the goroutines at one kind of work. The end of the term cuts that
// work short, and so frees every turn.
type turns chan struct{}

func (t turns) take() (release func()) {
	t <- struct{}{}
	return func() { <-t }
}

var errEnded = errcode.NotLeader.Errorf("this jobtracker is no longer the active one")

// Config is what all terms of a jobtracker share.
type Config struct {
	// DeadAfter is how long a tasktracker may be silent before it is dropped.
	DeadAfter time.Duration
	// KeepJobs is how many jobs are remembered after they end.
	KeepJobs int
	// DriverGrace is how long a driver's temporary directory outlasts its connection.
	DriverGrace time.Duration
	// Pool reaches the tasktrackers.
	Pool *rpc.Pool
	Log  *slog.Logger
}

// A Term is safe for concurrent use.
type Term struct {
	Config
	ctx      context.Context
	end      context.CancelCauseFunc
	store    *jobstore.Store
	began    time.Time
	writes   turns
	planning turns
	routines sync.WaitGroup

	mu           sync.Mutex // never held during I/O
	sched        *scheduler.Scheduler
	alarm        *time.Timer
	workers      map[string]*worker // by node
	jobs         map[jobid.Job]*job
	bySubmission map[string]*job
	driverDirs   map[string]*driverDir // by last name
	submitted    int
	retired      []*job // those that have ended, oldest first
	retiredBytes int64
	recalled     *job // the one retired job whose journal is in memory
}

// Begin starts a term, which lasts until ctx ends or it must stand down.
func Begin(ctx context.Context, s *jobstore.Store, cfg Config) (*Term, error) {
	records, err := s.Load(ctx)
	if err != nil {
		return nil, err
	}
	driverDirs, err := s.LoadDriverDirs(ctx)
	if err != nil {
		return nil, err
	}
	t := &Term{
		Config:       cfg,
		store:        s,
		began:        time.Now(),
		writes:       make(turns, parallelWrites),
		planning:     make(turns, maxPlanning),
		sched:        scheduler.New(s.Epoch),
		workers:      map[string]*worker{},
		jobs:         map[jobid.Job]*job{},
		bySubmission: map[string]*job{},
		driverDirs:   map[string]*driverDir{},
	}
	t.ctx, t.end = context.WithCancelCause(ctx)
	t.mu.Lock()
	t.alarm = time.AfterFunc(time.Hour, func() { t.step(scheduler.Tick{}) })
	t.mu.Unlock()

	// Every job must be known before a worker joins, or it would be told to
	// forget the maps that it holds.
	if t.resumeAll(records); t.ctx.Err() != nil {
		return nil, t.Wait()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, record := range driverDirs {
		t.addDriverDir(record)
	}
	t.spawn(t.sweepDriverDirs)
	return t, nil
}

// Wait returns why the term ended, once all its work has stopped.
func (t *Term) Wait() error {
	<-t.ctx.Done()
	t.mu.Lock() // from here on, spawn and stepLocked do nothing
	t.alarm.Stop()
	t.mu.Unlock()
	t.routines.Wait()
	return context.Cause(t.ctx)
}

// spawn runs f as part of the term, unless that is over. t.mu must be held.
func (t *Term) spawn(f func()) bool {
	if t.ctx.Err() != nil {
		return false
	}
	t.routines.Go(f)
	return true
}

// lost ends the term if err leaves it unsure of the store, and reports whether
// the term is over.
func (t *Term) lost(err error) bool {
	if errors.Is(err, errcode.Unavailable) || errors.Is(err, errcode.Fenced) {
		t.end(err)
	}
	return t.ctx.Err() != nil
}

// await waits for done to close.
func (t *Term) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-t.ctx.Done():
		return errEnded
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *Term) step(e scheduler.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stepLocked(e)
}

func (t *Term) stepLocked(e scheduler.Event) {
	if t.ctx.Err() != nil {
		return
	}
	now := time.Now()
	for _, action := range t.sched.Step(now, e) {
		t.perform(now, action)
	}
	if at := t.sched.WakeAt(); !at.IsZero() {
		t.alarm.Reset(at.Sub(now))
	}
}

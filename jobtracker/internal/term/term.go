// Package term is a jobtracker for as long as it holds the lease under one
// epoch. It feeds the scheduler its events and carries out its actions.
//
// A term never guesses. When a change to the store may or may not have been
// made, or is fenced, the term ends, and the next starts from the records:
// it finishes tidying the jobs that had ended, and runs the others again from
// their start.
package term

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/jobtracker/internal/sched"
	"github.com/tusk/tusk/jobtracker/internal/store"
	"github.com/tusk/tusk/proto/jobpb"
)

// parallelCommits bounds the commits that are with the namenode at once.
const parallelCommits = 32

var errEnded = fault.NotLeader.Errorf("this jobtracker is no longer the active one")

// A Term is safe for concurrent use.
type Term struct {
	ctx       context.Context
	end       context.CancelCauseFunc
	store     *store.Store
	deadAfter time.Duration
	log       *slog.Logger
	began     time.Time
	commits   chan struct{}
	routines  sync.WaitGroup

	mu           sync.Mutex // never held during I/O
	sched        *sched.Scheduler
	alarm        *time.Timer
	workers      map[string]*worker // by node
	jobs         map[jobid.Job]*job
	bySubmission map[string]*job
	retired      []*job // those that have ended, oldest first
	submitted    int
}

// Begin starts a term, which lasts until ctx ends or it must stand down. A
// tasktracker that is silent for deadAfter is dropped.
func Begin(ctx context.Context, s *store.Store, deadAfter time.Duration, log *slog.Logger) (*Term, error) {
	records, err := s.Load(ctx)
	if err != nil {
		return nil, err
	}
	t := &Term{
		store:        s,
		deadAfter:    deadAfter,
		log:          log,
		began:        time.Now(),
		commits:      make(chan struct{}, parallelCommits),
		sched:        sched.New(s.Epoch),
		workers:      map[string]*worker{},
		jobs:         map[jobid.Job]*job{},
		bySubmission: map[string]*job{},
	}
	t.ctx, t.end = context.WithCancelCause(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.alarm = time.AfterFunc(time.Hour, func() { t.step(sched.Tick{}) })
	slices.SortFunc(records, func(a, b *jobpb.JobRecord) int { return cmp.Compare(a.GetSubmittedMs(), b.GetSubmittedMs()) })
	for _, record := range records {
		t.resume(record)
	}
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
func (t *Term) spawn(f func()) {
	if t.ctx.Err() == nil {
		t.routines.Go(f)
	}
}

// lost ends the term if err leaves it unsure of the store, and reports whether
// the term is over.
func (t *Term) lost(err error) bool {
	if errors.Is(err, fault.Unavailable) || errors.Is(err, fault.Fenced) {
		t.end(err)
	}
	return t.ctx.Err() != nil
}

func (t *Term) step(e sched.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stepLocked(e)
}

func (t *Term) stepLocked(e sched.Event) {
	if t.ctx.Err() != nil {
		return
	}
	now := time.Now()
	for _, action := range t.sched.Step(now, e) {
		t.perform(action)
	}
	if at := t.sched.WakeAt(); !at.IsZero() {
		t.alarm.Reset(at.Sub(now))
	}
}

// perform carries out an action without blocking.
func (t *Term) perform(action sched.Action) {
	switch a := action.(type) {
	case sched.Launch:
		t.workers[a.Node].send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Launch{Launch: t.jobs[a.Attempt.Job].taskSpec(a.Attempt)}})
	case sched.Kill:
		t.workers[a.Node].send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Kill{Kill: a.Attempt.String()}})
	case sched.Forget:
		t.workers[a.Node].send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Forget{Forget: string(a.Job)}})
	case sched.Offer:
		t.offer(a)
	case sched.Commit:
		j := t.jobs[a.Attempt.Job]
		t.spawn(func() { t.commit(j, a.Attempt) })
	case sched.Report:
		t.jobs[a.Job].announce(a.Status)
	case sched.Finish:
		t.jobs[a.Job].outcome <- a.Status
	}
}

func (t *Term) commit(j *job, a jobid.Attempt) {
	t.commits <- struct{}{}
	err := t.store.Commit(t.ctx, j.user, j.scratch, a)
	<-t.commits
	switch {
	case t.lost(err):
	case err != nil:
		t.step(sched.CommitEnded{Attempt: a, Failure: text(err)})
	default:
		t.step(sched.CommitEnded{Attempt: a})
	}
}

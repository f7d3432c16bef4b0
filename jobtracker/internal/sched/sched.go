// Package sched decides which task runs where. Events go in and actions come
// out: it has no clock, goroutine or I/O, and the same events always give the
// same actions.
//
// After every step:
//
//   - no worker has more attempts than slots;
//   - no slot is free while a task that may run there is pending;
//   - a map that is pending for want of a slot has no reducer of its job
//     holding one to wait for it.
//
// Older jobs go first. Pending maps are indexed by node and rack, and idle
// workers by rack, so the cost of a placement grows with the number of running
// jobs, but not with the size of the cluster or of a job.
package sched

import (
	"slices"
	"time"

	"github.com/tusk/tusk/internal/jobid"
)

// A Scheduler places the tasks of all jobs. It is not safe for concurrent use.
type Scheduler struct {
	epoch   uint64
	now     time.Time
	actions []Action

	workers  map[string]*worker // by node
	idle     idleWorkers
	jobs     []*job                     // oldest first
	attempts map[jobid.Attempt]*attempt // those that hold a slot
}

// New returns a Scheduler whose attempts carry epoch in their IDs.
func New(epoch uint64) *Scheduler {
	return &Scheduler{epoch: epoch, workers: map[string]*worker{}, attempts: map[jobid.Attempt]*attempt{}}
}

// Step applies an event that happened at now, and returns what to do about it.
func (s *Scheduler) Step(now time.Time, e Event) []Action {
	s.now, s.actions = now, nil
	e.apply(s)
	for _, j := range s.jobs {
		s.widenReach(j)
	}
	for _, j := range s.jobs {
		s.balance(j)
		s.report(j)
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(j *job) bool { return j.ended })
	return s.actions
}

// WakeAt returns when a Tick is next due, or the zero time if none is.
func (s *Scheduler) WakeAt() time.Time {
	var first time.Time
	for _, j := range s.jobs {
		if at := j.widensAt(); !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

func (s *Scheduler) do(a Action) { s.actions = append(s.actions, a) }

// task returns the task that id is the current attempt of, or nil.
func (s *Scheduler) task(id jobid.Attempt) *task {
	j := s.job(id.Job)
	if j == nil || id.Index >= len(j.phase(id.Kind).tasks) {
		return nil
	}
	if t := &j.phase(id.Kind).tasks[id.Index]; t.attempt != nil && t.attempt.id == id {
		return t
	}
	return nil
}

func (s *Scheduler) job(id jobid.Job) *job {
	if i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
		return s.jobs[i]
	}
	return nil
}

func (Tick) apply(*Scheduler) {}

package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// complete is the progress of a task that is done.
const complete = 1000

// A task is pending while it is queued and has no attempt. One that is queued
// and has an attempt wants a speculative copy.
type task struct {
	id    jobid.Task
	phase *phase

	queued   bool
	attempts []*attempt // those that are live
	winner   *attempt   // the one that succeeded; it is being committed until done
	done     bool
	progress int
	counters []int64 // of the last to succeed: reducers may have read it before it was lost

	tries, failures, badFetches int
	copied                      bool     // it has had a speculative copy
	avoid                       []string // the nodes on which it has failed
	failedAt                    []failure
}

type attempt struct {
	id     jobid.Attempt
	task   *task
	worker *worker // nil if it was committed under an earlier jobtracker

	progress int
	began    time.Time // for a reducer, not before the last map ended
	moved    time.Time // when its progress last rose
	index    int       // in phase.running
	dropped  bool      // it no longer counts, though it may still hold a slot
	// missed says, for each map that a reducer could not fetch, from which node.
	missed   map[int]string
	yielding bool // it was killed to make room for a map
}

func (a *attempt) output() Output { return Output{Node: a.worker.Node, Attempt: a.id} }

// shuffled reports whether the task's output stays on its worker, for reducers.
func (t *task) shuffled() bool { return t.id.Kind == jobid.Map && t.phase.job.Reducers > 0 }

func (t *task) setQueued(queued bool) {
	t.phase.queued += count(queued) - count(t.queued)
	t.queued = queued
}

func (t *task) setDone(done bool) {
	t.phase.done += count(done) - count(t.done)
	t.done = done
	t.updateProgress()
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (t *task) updateProgress() {
	n := (complete-1)*count(t.winner != nil) + count(t.done)
	for _, a := range t.attempts {
		n = max(n, a.progress)
	}
	t.phase.progress += n - t.progress
	t.progress = n
}

func (e Progressed) apply(s *Scheduler) {
	if a, done := s.live(e.Attempt), min(e.Done, complete-1); a != nil && done > a.progress {
		a.progress, a.moved = done, s.now
		a.task.updateProgress()
	}
}

func (e Fetched) apply(s *Scheduler) {
	if a := s.live(e.Attempt); a != nil {
		j := a.task.phase.job
		j.fetching = without(j.fetching, a)
	}
}

func (e AttemptEnded) apply(s *Scheduler) {
	a := s.attempts[e.Attempt]
	if a == nil {
		return
	}
	s.release(a)
	if a.dropped {
		return
	}
	s.drop(a)
	t := a.task
	if e.Failure != "" {
		s.blame(a)
		s.fail(a, e.Failure)
		return
	}
	s.credit(a)
	switch s.choose(a, e.Counters); {
	case t.phase.job.ended:
	case t.shuffled():
		s.hold(a)
		s.offer(t.phase.job, []Output{a.output()})
	case t.id.Kind == jobid.Reduce:
		s.do(Commit{Attempt: a.id, Counters: e.Counters, MapCounters: t.phase.job.mapCounters().List()})
	default:
		s.do(Commit{Attempt: a.id, Counters: e.Counters})
	}
}

// choose makes a the attempt that counts, and gives up on its rivals.
func (s *Scheduler) choose(a *attempt, counters []*jobpb.Counter) {
	t, tally := a.task, &a.task.phase.counters
	t.winner = a
	t.setQueued(false)
	for _, rival := range slices.Clone(t.attempts) {
		s.cancel(rival, "another attempt finished first")
	}
	t.updateProgress()

	columns := len(tally.columns)
	if t.counters = tally.replace(t.counters, counters); len(tally.columns) > columns {
		if err := t.phase.job.counters().Check(); err != nil {
			s.failJob(t.phase.job, err.Error(), jobid.Attempt{})
		}
	}
}

func (e CommitEnded) apply(s *Scheduler) {
	t := s.task(e.Attempt.Task)
	if t == nil || t.done || t.winner == nil || t.winner.id != e.Attempt {
		return
	}
	if a := t.winner; e.Failure != "" {
		t.unchoose()
		s.fail(a, "could not be committed: "+e.Failure)
		return
	}
	t.setDone(true)
	s.do(Verdict{Attempt: e.Attempt, State: jobpb.AttemptState_ATTEMPT_STATE_SUCCEEDED})
}

func (t *task) unchoose() {
	t.winner = nil
	t.setDone(false)
}

// release takes an attempt out of its slot.
func (s *Scheduler) release(a *attempt) {
	delete(s.attempts, a.id)
	w := a.worker
	w.attempts, w.usedMiB = without(w.attempts, a), w.usedMiB-a.task.phase.MemoryMiB
	s.yielding -= count(a.yielding)
	s.free(w)
}

// drop makes a live attempt count no longer.
func (s *Scheduler) drop(a *attempt) {
	t, p, j := a.task, a.task.phase, a.task.phase.job
	a.dropped, t.attempts = true, without(t.attempts, a)
	last := p.running[len(p.running)-1]
	p.running[a.index], last.index = last, a.index
	p.running = p.running[:len(p.running)-1]
	j.running--
	j.user.running--
	if t.id.Kind == jobid.Reduce {
		j.fetching = without(j.fetching, a)
	}
	t.updateProgress()
}

// cancel gives up on a live attempt, through no fault of its task.
func (s *Scheduler) cancel(a *attempt, why string) {
	s.drop(a)
	if !a.worker.lost {
		s.do(Kill{Node: a.worker.Node, Attempt: a.id})
	}
	s.excuse(a, why)
}

func (s *Scheduler) excuse(a *attempt, why string) {
	a.task.phase.counters.bump(a.task.phase.killed)
	s.do(Verdict{Attempt: a.id, State: jobpb.AttemptState_ATTEMPT_STATE_KILLED, Reason: why})
}

// fail holds the end of an attempt against its task.
func (s *Scheduler) fail(a *attempt, why string) {
	t := a.task
	s.condemn(a, why, true)
	if t.failures++; t.failures < t.phase.Attempts {
		s.requeue(t)
		return
	}
	s.failJob(t.phase.job, fmt.Sprintf("%s on %s, the task's last of %d, %s", a.id, a.worker.Node, t.failures, why), a.id)
}

func (s *Scheduler) condemn(a *attempt, why string, charged bool) {
	a.task.phase.counters.bump(a.task.phase.failed)
	s.do(Verdict{Attempt: a.id, State: jobpb.AttemptState_ATTEMPT_STATE_FAILED, Reason: why, Charged: charged})
}

// requeue queues a task that has lost an attempt, unless it has another. It takes
// any slot, since the rest of its job may be waiting for it.
func (s *Scheduler) requeue(t *task) {
	j := t.phase.job
	if j.ended || t.winner != nil || len(t.attempts) > 0 {
		return
	}
	if t.tries >= jobid.MaxTries-1 { // one is kept for a speculative copy
		s.failJob(j, fmt.Sprintf("%s was started %d times; check why workers keep being lost", t.id, t.tries), jobid.Attempt{})
		return
	}
	t.setQueued(true)
	t.phase.urgent.push(t)
	if t.id.Kind == jobid.Reduce {
		s.rerunLostOutputs(j)
	}
}

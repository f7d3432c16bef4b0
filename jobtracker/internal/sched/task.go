package sched

import (
	"fmt"
	"slices"

	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

type state int

const (
	pending state = iota
	running
	committing
	done
	numStates
)

// complete is a task's progress when it is done.
const complete = 1000

type task struct {
	id      jobid.Task
	job     *job
	phase   *phase
	input   []Location
	anyNode bool // it does not wait for a slot near its input

	state    state
	attempt  *attempt // the one that counts; nil while pending
	progress int
	counters []*jobpb.Counter // of the last to succeed: reducers may have read it before it was lost
	tries    int
	failures int
}

type attempt struct {
	id       jobid.Attempt
	task     *task
	worker   *worker
	yielding bool // it was killed to make room for a map
}

func (a *attempt) output() Output { return Output{Node: a.worker.Node, Attempt: a.id} }

func (t *task) setState(s state) {
	t.phase.count[t.state]--
	t.phase.count[s]++
	t.state = s
}

func (t *task) setProgress(n int) {
	t.phase.progress += n - t.progress
	t.progress = n
}

func (j *job) stopFetching(a *attempt) {
	if a.id.Kind == jobid.Reduce {
		j.fetching = slices.DeleteFunc(j.fetching, func(b *attempt) bool { return a == b })
	}
}

func (e Progressed) apply(s *Scheduler) {
	if t := s.task(e.Attempt); t != nil && t.state == running {
		t.setProgress(min(max(e.Done, 0), complete-1))
	}
}

func (e Fetched) apply(s *Scheduler) {
	if t := s.task(e.Attempt); t != nil {
		t.job.stopFetching(t.attempt)
	}
}

func (e FetchFailed) apply(s *Scheduler) {
	if t := s.task(e.Attempt); t != nil && t.id.Kind == jobid.Map && t.state == done {
		s.fail(t, &jobpb.TaskResult{Failure: "left output that a reducer could not fetch"})
	}
}

func (e AttemptEnded) apply(s *Scheduler) {
	a := s.attempts[e.Attempt]
	if a == nil {
		return
	}
	// The slot is released last, so that a retry has the pick of the other
	// workers before this one.
	defer s.fill(a.worker)
	defer s.release(a)

	t, j := a.task, a.task.job
	switch {
	case t.attempt != a:
	case e.Result.GetFailure() != "":
		s.fail(t, e.Result)
	case t.id.Kind == jobid.Map && len(j.reduces.tasks) > 0:
		t.counters = e.Result.GetCounters()
		a.worker.outputs[j] = append(a.worker.outputs[j], a)
		for _, reducer := range j.fetching {
			s.do(Offer{Node: reducer.worker.Node, Attempt: reducer.id, Outputs: []Output{a.output()}})
		}
		s.succeed(t)
	default:
		t.counters = e.Result.GetCounters()
		j.stopFetching(a)
		t.setState(committing)
		s.do(Commit{Attempt: a.id})
	}
}

func (e CommitEnded) apply(s *Scheduler) {
	switch t := s.task(e.Attempt); {
	case t == nil || t.state != committing:
	case e.Failure != "":
		s.fail(t, &jobpb.TaskResult{Failure: "could not be committed: " + e.Failure})
	default:
		s.succeed(t)
	}
}

// release takes an attempt out of its slot.
func (s *Scheduler) release(a *attempt) {
	delete(s.attempts, a.id)
	a.worker.attempts = slices.DeleteFunc(a.worker.attempts, func(b *attempt) bool { return a == b })
	if a.yielding {
		a.task.job.yielding--
	}
}

func (s *Scheduler) succeed(t *task) {
	t.setState(done)
	t.setProgress(complete)
	s.finishIfDone(t.job)
}

// fail holds the end of t's attempt against the task.
func (s *Scheduler) fail(t *task, result *jobpb.TaskResult) {
	a := t.attempt
	t.job.counters[t.phase.failed]++
	t.dropAttempt()
	if t.failures++; t.failures < t.phase.maxFailures {
		s.requeue(t)
		return
	}
	why := fmt.Sprintf("%s on %s, the task's last of %d, %s", a.id, a.worker.Node, t.failures, result.GetFailure())
	if tail := result.GetLogTail(); tail != "" {
		why += "\nIts log ends:\n" + tail
	}
	s.finish(t.job, jobpb.JobState_JOB_STATE_FAILED, why)
}

// abandon gives up on t's attempt, through no fault of the task.
func (s *Scheduler) abandon(t *task) {
	t.job.counters[t.phase.killed]++
	t.dropAttempt()
}

func (t *task) dropAttempt() {
	t.job.stopFetching(t.attempt)
	t.attempt = nil
	t.setProgress(0)
	t.setState(pending)
}

// requeue queues a task whose attempt was dropped. A map takes any slot, since
// the rest of its job may be waiting for it.
func (s *Scheduler) requeue(t *task) {
	j := t.job
	if t.tries == jobid.MaxTries {
		s.finish(j, jobpb.JobState_JOB_STATE_FAILED, fmt.Sprintf("%s was started %d times; check why workers keep being lost", t.id, t.tries))
	}
	if j.ended {
		return
	}
	t.phase.queue.push(t)
	if t.id.Kind == jobid.Reduce {
		s.rerunLostOutputs(j)
		return
	}
	t.anyNode = true
	j.anyNode.push(t)
	s.place(t)
}

// rerunLostOutputs runs maps again whose output went with a worker, as soon as
// some reducer has yet to fetch.
func (s *Scheduler) rerunLostOutputs(j *job) {
	if j.reduces.count[pending] == 0 && len(j.fetching) == 0 {
		return
	}
	lost := j.lostOutputs
	j.lostOutputs = nil
	for _, a := range lost {
		if a.task.attempt == a && !j.ended {
			s.abandon(a.task)
			s.requeue(a.task)
		}
	}
}

package sched

import (
	"slices"
	"time"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

type job struct {
	id            jobid.Job
	maps, reduces phase
	ended         bool

	// A pending map is in the queue of each node and rack that has its input,
	// and in anyNode if it has no reason to wait for one of them.
	byNode, byRack map[string]*queue
	anyNode        queue
	// reach is how far from its input a map may be placed. It widens as slots
	// stand idle, which they have done since passedOver.
	reach      distance
	passedOver time.Time

	fetching    []*attempt // reducers that still need map output, oldest first
	yielding    int        // reducers killed to make room that have yet to end
	lostOutputs []*attempt // finished maps that must run again if a reducer does

	workers  []*worker // all that it has used
	counters counter.Set
	reported *jobpb.JobStatus
}

// A phase is a job's tasks of one kind.
type phase struct {
	tasks       []task
	queue       queue // all that are pending
	count       [numStates]int
	progress    int // summed over the tasks
	maxFailures int

	launched, failed, killed counter.Name
}

func (p *phase) complete() bool { return p.count[done] == len(p.tasks) }

func (j *job) phase(kind jobid.Kind) *phase {
	if kind == jobid.Map {
		return &j.maps
	}
	return &j.reduces
}

func (e JobAdded) apply(s *Scheduler) {
	j := &job{
		id:       e.Job,
		maps:     phase{maxFailures: e.MapAttempts, launched: counter.LaunchedMaps, failed: counter.FailedMaps, killed: counter.KilledMaps},
		reduces:  phase{maxFailures: e.ReduceAttempts, launched: counter.LaunchedReduces, failed: counter.FailedReduces, killed: counter.KilledReduces},
		byNode:   map[string]*queue{},
		byRack:   map[string]*queue{},
		counters: counter.Set{},
	}
	s.jobs = append(s.jobs, j)
	j.addTasks(jobid.Map, len(e.Maps))
	j.addTasks(jobid.Reduce, e.Reducers)
	for i, input := range e.Maps {
		t := &j.maps.tasks[i]
		t.input = input
		for _, at := range input {
			enqueue(j.byNode, at.Node, t)
			enqueue(j.byRack, at.Rack, t)
		}
		// With no workers at all, the ones that matter may be about to join.
		hopeless := len(input) == 0 || len(s.workers) > 0 && !slices.ContainsFunc(input, func(at Location) bool { return s.workers[at.Node] != nil })
		if hopeless {
			t.anyNode = true
			j.anyNode.push(t)
		}
	}
	s.placePending(j)
	s.finishIfDone(j)
}

func (j *job) addTasks(kind jobid.Kind, n int) {
	p := j.phase(kind)
	p.tasks, p.count[pending] = make([]task, n), n
	for i := range p.tasks {
		p.tasks[i] = task{job: j, phase: p, id: jobid.Task{Job: j.id, Kind: kind, Index: i}}
		p.queue.push(&p.tasks[i])
	}
}

func (e JobKilled) apply(s *Scheduler) {
	if j := s.job(e.Job); j != nil {
		s.finish(j, jobpb.JobState_JOB_STATE_KILLED, "")
	}
}

func (s *Scheduler) finishIfDone(j *job) {
	// A map that is being run again no longer matters once the reducers are done.
	if j.reduces.complete() && (len(j.reduces.tasks) > 0 || j.maps.complete()) {
		s.finish(j, jobpb.JobState_JOB_STATE_SUCCEEDED, "")
	}
}

func (s *Scheduler) finish(j *job, state jobpb.JobState, failure string) {
	if j.ended {
		return
	}
	j.ended = true
	status := s.status(j)
	status.State, status.Failure, status.Waiting = state, failure, ""
	for _, p := range []*phase{&j.maps, &j.reduces} {
		for i := range p.tasks {
			t := &p.tasks[i]
			j.counters.Add(t.counters)
			if t.state == running {
				s.do(Kill{Node: t.attempt.worker.Node, Attempt: t.attempt.id})
				s.abandon(t)
			}
		}
	}
	for _, w := range j.workers {
		if delete(w.outputs, j); !w.lost {
			s.do(Forget{Node: w.Node, Job: j.id})
		}
	}
	switch err := j.counters.Check(); {
	case err == nil:
		status.Counters = j.counters.List()
	case state == jobpb.JobState_JOB_STATE_SUCCEEDED:
		status.State, status.Failure = jobpb.JobState_JOB_STATE_FAILED, err.Error()
	}
	if status.State == jobpb.JobState_JOB_STATE_SUCCEEDED {
		status.MapPercent = 100
	}
	s.do(Finish{Job: j.id, Status: status})
}

func (s *Scheduler) status(j *job) *jobpb.JobStatus {
	status := &jobpb.JobStatus{State: jobpb.JobState_JOB_STATE_RUNNING, MapPercent: 100}
	if n := len(j.maps.tasks); n > 0 {
		status.MapPercent = int32(j.maps.progress / n / 10)
	}
	if n := len(j.reduces.tasks); n > 0 {
		status.ReducePercent = int32(j.reduces.progress / n / 10)
	}
	if len(s.workers) == 0 {
		status.Waiting = `the cluster has no tasktracker; start one with "tusk tasktracker"`
	}
	return status
}

func (s *Scheduler) report(j *job) {
	now, last := s.status(j), j.reported
	same := last != nil && now.MapPercent == last.MapPercent && now.ReducePercent == last.ReducePercent && now.Waiting == last.Waiting
	if !same && !j.ended {
		j.reported = now
		s.do(Report{Job: j.id, Status: now})
	}
}

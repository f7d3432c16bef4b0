package scheduler

import (
	"slices"
	"time"

	"github.com/tusk/tusk/internal/mapred/counters"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// rejoinWait is how long a resumed job's maps wait for workers to come back.
const rejoinWait = time.Second

type job struct {
	Job
	share
	user          *share
	maps, reduces phase
	ended         bool
	heldUntil     time.Time // its maps start no sooner
	reviewAt      time.Time // when to look for stragglers

	// A map that has never run is in the queue of each node and rack that has
	// its input, unless none of them has a worker.
	byNode, byRack map[string]*queue
	// reach is how far from its input a map may be placed. It widens while the
	// job is passed over for slots, as it has been since passedOver.
	reach      distance
	passedOver time.Time
	rescan     bool // idle slots may suit maps that they did not suit before

	fetching    []*attempt // reducers that still need map output, oldest first
	yields      int        // reducers killed to make room
	lostOutputs []*attempt // finished maps that must run again if a reducer does

	workers         []*worker // all that hold files of it
	pastMapCounters []*jobpb.Counter
	reported        standing
}

// A phase is a job's tasks of one kind.
type phase struct {
	jobconf.TaskPolicy
	job   *job
	tasks []task
	queue queue // all that have never run
	// urgent tasks take any slot, except on a node that they avoid.
	urgent  queue
	running []*attempt // those that are live

	queued   int // tasks that want an attempt
	done     int
	progress int // summed over the tasks
	capable  int // workers that could run one, were they idle

	timed    int // attempts that succeeded here
	worked   time.Duration
	counters tally

	launched, failed, killed counters.Name
}

func (p *phase) complete() bool { return p.done == len(p.tasks) }

func (j *job) phases() [2]*phase { return [2]*phase{&j.maps, &j.reduces} }

func (j *job) phase(kind jobid.Kind) *phase {
	if kind == jobid.Map {
		return &j.maps
	}
	return &j.reduces
}

func (e JobAdded) apply(s *Scheduler) { s.add(e.Job) }

func (s *Scheduler) add(spec Job) *job {
	if s.users[spec.User] == nil {
		s.users[spec.User] = &share{}
	}
	j := &job{
		Job:     spec,
		user:    s.users[spec.User],
		maps:    phase{launched: counters.LaunchedMaps, failed: counters.FailedMaps, killed: counters.KilledMaps},
		reduces: phase{launched: counters.LaunchedReduces, failed: counters.FailedReduces, killed: counters.KilledReduces},
		byNode:  map[string]*queue{},
		byRack:  map[string]*queue{},
		rescan:  true,
	}
	s.jobs = append(s.jobs, j)
	s.addTasks(j, jobid.Map, len(spec.Inputs))
	s.addTasks(j, jobid.Reduce, spec.Reducers)
	for i, input := range spec.Inputs {
		t := &j.maps.tasks[i]
		for _, at := range input {
			enqueue(j.byNode, at.Node, t)
			enqueue(j.byRack, at.Rack, t)
		}
		// With no workers at all, the ones that matter may be about to join.
		hasWorker := slices.ContainsFunc(input, func(at Location) bool { return s.workers[at.Node] != nil })
		if len(input) == 0 || len(s.workers) > 0 && !hasWorker {
			j.maps.urgent.push(t)
		}
	}
	return j
}

func (s *Scheduler) addTasks(j *job, kind jobid.Kind, n int) {
	p := j.phase(kind)
	p.job, p.TaskPolicy, p.tasks, p.queued = j, j.Policy(kind), make([]task, n), n
	for i := range p.tasks {
		p.tasks[i] = task{phase: p, id: jobid.Task{Job: j.ID, Kind: kind, Index: i}, queued: true}
		p.queue.push(&p.tasks[i])
	}
	for _, w := range s.workers {
		if w.usable() && w.suits(p) {
			p.capable++
		}
	}
}

func (e JobResumed) apply(s *Scheduler) {
	j := s.add(e.Job)
	if j.pastMapCounters = e.MapCounters; j.Reducers > 0 {
		j.heldUntil = s.now.Add(rejoinWait)
	}
	for _, past := range e.Failed {
		if t := s.task(past.Attempt.Task); t != nil {
			t.phase.countLaunch(past.Locality)
			t.phase.counters.bump(t.phase.failed)
			t.failures, t.avoid = t.failures+1, append(t.avoid, past.Node)
		}
	}
	for _, past := range e.Committed {
		if t := s.task(past.Attempt.Task); t != nil {
			t.phase.countLaunch(past.Locality)
			s.choose(&attempt{id: past.Attempt, task: t}, past.Counters)
			t.setDone(true)
		}
	}
}

func (e JobKilled) apply(s *Scheduler) {
	if j := s.job(e.Job); j != nil {
		s.finish(j, jobpb.JobState_JOB_STATE_KILLED, "", jobid.Attempt{})
	}
}

func (s *Scheduler) finishIfDone(j *job) {
	// A map that is being run again no longer matters once the reducers are done.
	if j.reduces.complete() && (j.Reducers > 0 || j.maps.complete()) {
		s.finish(j, jobpb.JobState_JOB_STATE_SUCCEEDED, "", jobid.Attempt{})
	}
}

func (s *Scheduler) failJob(j *job, why string, culprit jobid.Attempt) {
	s.finish(j, jobpb.JobState_JOB_STATE_FAILED, why, culprit)
}

func (s *Scheduler) finish(j *job, state jobpb.JobState, failure string, culprit jobid.Attempt) {
	if j.ended {
		return
	}
	j.ended = true
	status := s.standing(j).status(j)
	for _, p := range j.phases() {
		for _, a := range slices.Clone(p.running) {
			s.cancel(a, "its job ended")
		}
	}
	for _, w := range j.workers {
		if delete(w.outputs, j); !w.lost {
			s.do(Forget{Node: w.Node, Job: j.ID})
		}
	}
	if !slices.ContainsFunc(s.jobs, func(other *job) bool { return !other.ended && other.user == j.user }) {
		delete(s.users, j.User)
	}

	status.State, status.Failure, status.Waiting = state, failure, ""
	for _, totals := range []*jobpb.TaskTotals{status.Maps, status.Reduces} {
		totals.Pending, totals.Running, totals.Waiting = totals.Pending+totals.Running, 0, ""
	}
	if state == jobpb.JobState_JOB_STATE_SUCCEEDED {
		status.MapPercent, status.Maps = 100, &jobpb.TaskTotals{Done: int32(len(j.maps.tasks))}
	}
	if counters := j.counters(); counters.Check() == nil {
		status.Counters = counters.List()
	}
	s.do(Finish{Job: j.ID, Status: status, Culprit: culprit})
}

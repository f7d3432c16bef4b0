// Package scheduler decides which task runs where. Events go in and actions come out: the package has no clock,
// goroutine or I/O, and the same events always give the same actions.
//
// After every step:
//
//   - no worker has more attempts than slots, or than its memory can hold;
//   - a task has at most two attempts, on different workers, and is committed at most once;
//   - a reducer that is still waiting for maps to finish holds no slot that another task could use.
//
// A free slot goes to the user with the fewest attempts running, and among that user's jobs to the job with the fewest
// for its priority. Pending maps are indexed by node and rack, and idle workers by rack, so the cost of a step grows
// with the number of running jobs, but not with the size of the cluster or of a job.
package scheduler

import (
	"slices"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
)

// A Scheduler places the tasks of all jobs. It is not safe for concurrent use.
type Scheduler struct {
	epoch   uint64
	now     time.Time
	actions []Action

	workers  map[string]*worker // by node
	idle     idleWorkers
	freed    []*worker // the workers that gained a free slot in this step
	reserved []*worker // the workers that are reserved for a task that needs more memory
	excluded []*worker // the excluded workers, in the order in which their exclusions end
	leaving  []*worker // the workers that are shutting down and not yet disconnected

	jobs       []*job // the running jobs, oldest first
	users      map[string]*share
	attempts   map[jobid.Attempt]*attempt // the attempts that occupy a slot
	launches   uint64
	preempting int // how many preempted reducers have yet to exit
}

// New returns a Scheduler. epoch is the jobtracker's lease epoch, which goes into every attempt's ID so that two
// jobtrackers never issue the same ID.
func New(epoch uint64) *Scheduler {
	return &Scheduler{
		epoch:    epoch,
		workers:  map[string]*worker{},
		users:    map[string]*share{},
		attempts: map[jobid.Attempt]*attempt{},
	}
}

// Step applies an event that happened at now, and returns what to do about it.
func (s *Scheduler) Step(now time.Time, e Event) []Action {
	s.now, s.actions = now, nil
	e.apply(s)
	s.liftExclusions()
	for _, j := range s.jobs {
		s.runTimers(j)
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(j *job) bool { return j.ended })
	s.dispatch()
	s.disconnectDrained()
	for _, j := range s.jobs {
		s.report(j)
	}
	return s.actions
}

// runTimers handles a job's deadlines that have passed, and finishes the job if all its tasks are done.
func (s *Scheduler) runTimers(j *job) {
	if s.due(j.heldUntil) {
		j.heldUntil, j.rescan = time.Time{}, true
	}
	for s.due(j.relaxesAt()) {
		j.maxDistance, j.rescan = j.maxDistance+1, true
	}
	if s.due(j.speculateAt) {
		s.speculate(j)
	}
	s.finishIfDone(j)
}

func (s *Scheduler) due(at time.Time) bool { return !at.IsZero() && !at.After(s.now) }

// WakeAt returns when a Tick is next due, or the zero time if none is.
func (s *Scheduler) WakeAt() (first time.Time) {
	consider := func(at time.Time) {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	for _, j := range s.jobs {
		consider(j.heldUntil)
		consider(j.relaxesAt())
		consider(j.speculateAt)
	}
	if len(s.excluded) > 0 {
		consider(s.excluded[0].excludedUntil)
	}
	return first
}

func (s *Scheduler) emit(a Action) { s.actions = append(s.actions, a) }

// job returns a job that is running, or nil.
func (s *Scheduler) job(id jobid.Job) *job {
	if i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.ID == id && !j.ended }); i >= 0 {
		return s.jobs[i]
	}
	return nil
}

// task returns a task of a job that is running, or nil.
func (s *Scheduler) task(id jobid.Task) *task {
	if j := s.job(id.Job); j != nil && id.Index < len(j.phase(id.Kind).tasks) {
		if t := &j.phase(id.Kind).tasks[id.Index]; t.id == id {
			return t
		}
	}
	return nil
}

// live returns the attempt with the given ID, or nil if it is unknown, has ended or has been
// killed.
func (s *Scheduler) live(id jobid.Attempt) *attempt {
	if a := s.attempts[id]; a != nil && !a.dropped {
		return a
	}
	return nil
}

func (Tick) apply(*Scheduler) {}

func without[T comparable](list []T, gone T) []T {
	return slices.DeleteFunc(list, func(v T) bool { return v == gone })
}

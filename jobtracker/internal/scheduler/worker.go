package scheduler

import (
	"container/list"
	"slices"
	"time"
)

type worker struct {
	Worker
	lost, leaving bool
	excludedUntil time.Time // zero unless the worker is excluded
	reserved      bool      // the worker starts nothing until a task that needs more memory fits

	attempts []*attempt
	usedMiB  int
	// outputs has a key for each running job that has files here, and lists the
	// map attempts that finished here.
	outputs map[*job][]*attempt

	successes, failureCount int

	inCluster, inRack *list.Element // the worker's entries in idleWorkers, while it has a free slot
}

func (w *worker) usable() bool { return !w.lost && !w.leaving && w.excludedUntil.IsZero() }

// suits reports whether worker w has the memory, platform, Java and sandbox that the tasks of phase p need. It
// ignores what w is running now.
func (w *worker) suits(p *phase) bool {
	return p.MemoryMiB <= w.MemoryMiB && w.hasPlatform(p.job) && w.Java >= p.job.Java && w.mayRun(p.job)
}

func (w *worker) hasPlatform(j *job) bool { return j.Platform == "" || j.Platform == w.Platform }

// mayRun reports whether worker w can run the job's tasks in a sandbox, or the job needs none.
func (w *worker) mayRun(j *job) bool { return j.Unconfined || w.CannotConfine == "" }

func (w *worker) hasRoom(p *phase) bool { return w.usedMiB+p.MemoryMiB <= w.MemoryMiB }

func (w *worker) freeSlots() int {
	if !w.usable() || w.reserved {
		return 0
	}
	return w.Slots - len(w.attempts)
}

// addJob records that w has files of j, so that w is told to delete them when j ends.
func (w *worker) addJob(j *job) {
	if _, known := w.outputs[j]; !known {
		w.outputs[j], j.workers = nil, append(j.workers, w)
	}
}

// idleWorkers lists the workers with a free slot, least recently used first.
type idleWorkers struct {
	cluster list.List
	racks   map[string]*list.List
}

// update moves w to the back of the idle lists, or removes it if it has no free slot. Call it whenever w's free
// slots change.
func (idle *idleWorkers) update(w *worker) {
	if idle.racks == nil {
		idle.racks = map[string]*list.List{}
	}
	if idle.racks[w.Rack] == nil {
		idle.racks[w.Rack] = list.New()
	}
	if w.inCluster != nil {
		idle.cluster.Remove(w.inCluster)
		idle.racks[w.Rack].Remove(w.inRack)
		w.inCluster, w.inRack = nil, nil
	}
	if w.freeSlots() > 0 {
		w.inCluster, w.inRack = idle.cluster.PushBack(w), idle.racks[w.Rack].PushBack(w)
	}
}

// free marks w as having gained a free slot, which dispatch fills at the end of this step.
func (s *Scheduler) free(w *worker) { s.freed = append(s.freed, w) }

// adjustCapable updates phase.capable, the number of usable workers that could run a phase's tasks. It adds delta,
// 1 or -1, for every phase whose tasks worker w could run.
func (s *Scheduler) adjustCapable(w *worker, delta int) {
	for _, j := range s.jobs {
		for _, p := range j.phases() {
			p.capable += delta * count(w.suits(p))
		}
	}
}

func (e WorkerJoined) apply(s *Scheduler) {
	w := &worker{Worker: e.Worker, outputs: map[*job][]*attempt{}}
	s.workers[w.Node] = w
	s.adjustCapable(w, 1)
	s.free(w)
	for _, id := range e.Jobs {
		if j := s.job(id); j != nil {
			w.addJob(j)
		} else {
			s.emit(Forget{Node: w.Node, Job: id})
		}
	}
	s.recoverMapOutputs(w, e.Outputs)
}

func (e WorkerLost) apply(s *Scheduler) {
	w := s.workers[e.Node]
	delete(s.workers, e.Node)
	if w.usable() {
		s.adjustCapable(w, -1)
	}
	w.lost, s.excluded, s.leaving = true, without(s.excluded, w), without(s.leaving, w)
	s.idle.update(w)

	// Record the lost map outputs before requeuing any attempt, so that a requeued reducer causes those maps to run
	// again.
	for _, j := range s.jobs {
		j.lostOutputs = append(j.lostOutputs, w.outputs[j]...)
	}
	for _, a := range slices.Clone(w.attempts) {
		if s.release(a); !a.dropped {
			s.cancel(a, "its worker was lost")
			s.requeue(a.task)
		}
	}
	for _, j := range s.jobs {
		s.rerunLostOutputs(j)
	}
}

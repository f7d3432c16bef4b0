package scheduler

import (
	"container/list"
	"slices"
	"time"
)

type worker struct {
	Worker
	lost, leaving bool
	barredUntil   time.Time // zero unless it is barred
	saving        bool      // it starts nothing until a large task fits

	attempts []*attempt
	usedMiB  int
	// outputs has a key for each running job that has files here, and lists the
	// map attempts that finished here.
	outputs map[*job][]*attempt

	successes, strikes int

	inCluster, inRack *list.Element // set while it is among the idle
}

func (w *worker) usable() bool { return !w.lost && !w.leaving && w.barredUntil.IsZero() }

// suits reports whether w could run a task of p, if it ran nothing else.
func (w *worker) suits(p *phase) bool {
	return p.MemoryMiB <= w.MemoryMiB && (p.job.Platform == "" || p.job.Platform == w.Platform)
}

func (w *worker) hasRoom(p *phase) bool { return w.usedMiB+p.MemoryMiB <= w.MemoryMiB }

func (w *worker) freeSlots() int {
	if !w.usable() || w.saving {
		return 0
	}
	return w.Slots - len(w.attempts)
}

// serve notes that w has files of j.
func (w *worker) serve(j *job) {
	if _, known := w.outputs[j]; !known {
		w.outputs[j], j.workers = nil, append(j.workers, w)
	}
}

// idleWorkers lists the workers with a free slot, least recently used first.
type idleWorkers struct {
	cluster list.List
	racks   map[string]*list.List
}

// update files w after its free slots have changed.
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

// free has w offered to the jobs at the end of this step.
func (s *Scheduler) free(w *worker) { s.freed = append(s.freed, w) }

// enlist adds w to the workers that phases count on, or with -1 takes it out.
func (s *Scheduler) enlist(w *worker, delta int) {
	for _, j := range s.jobs {
		for _, p := range j.phases() {
			p.capable += delta * count(w.suits(p))
		}
	}
}

func (e WorkerJoined) apply(s *Scheduler) {
	w := &worker{Worker: e.Worker, outputs: map[*job][]*attempt{}}
	s.workers[w.Node] = w
	s.enlist(w, 1)
	s.free(w)
	for _, id := range e.Jobs {
		if j := s.job(id); j != nil {
			w.serve(j)
		} else {
			s.do(Forget{Node: w.Node, Job: id})
		}
	}
	s.adopt(w, e.Outputs)
}

func (e WorkerLost) apply(s *Scheduler) {
	w := s.workers[e.Node]
	delete(s.workers, e.Node)
	if w.usable() {
		s.enlist(w, -1)
	}
	w.lost, s.barred, s.leaving = true, without(s.barred, w), without(s.leaving, w)
	s.idle.update(w)

	// Take stock of all that is lost first, so that none of it is counted on.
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

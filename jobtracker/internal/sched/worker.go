package sched

import (
	"container/list"
	"slices"
)

type worker struct {
	Location
	slots    int
	lost     bool
	attempts []*attempt
	// outputs has a key for each running job that has used this worker, and
	// lists the map attempts that finished here.
	outputs map[*job][]*attempt

	inCluster, inRack *list.Element // set while it is among the idle
}

func (w *worker) free() int {
	if w.lost {
		return 0
	}
	return w.slots - len(w.attempts)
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
	if w.free() > 0 {
		w.inCluster, w.inRack = idle.cluster.PushBack(w), idle.racks[w.Rack].PushBack(w)
	}
}

func (idle *idleWorkers) anywhere() *worker          { return front(&idle.cluster) }
func (idle *idleWorkers) inRack(rack string) *worker { return front(idle.racks[rack]) }

func front(workers *list.List) *worker {
	if workers == nil || workers.Len() == 0 {
		return nil
	}
	return workers.Front().Value.(*worker)
}

func (e WorkerJoined) apply(s *Scheduler) {
	w := &worker{Location: e.Location, slots: e.Slots, outputs: map[*job][]*attempt{}}
	s.workers[w.Node] = w
	s.fill(w)
}

func (e WorkerLost) apply(s *Scheduler) {
	w := s.workers[e.Node]
	delete(s.workers, e.Node)
	w.lost = true
	s.idle.update(w)

	// Take stock of all that is lost before placing any of it, so that no new
	// reducer is offered an output that has gone.
	var rerun []*task
	for _, j := range s.jobs {
		j.lostOutputs = append(j.lostOutputs, w.outputs[j]...)
	}
	for _, a := range slices.Clone(w.attempts) {
		s.release(a)
		if t := a.task; t.attempt == a {
			s.abandon(t)
			rerun = append(rerun, t)
		}
	}
	for _, t := range rerun {
		s.requeue(t)
	}
	for _, j := range s.jobs {
		s.rerunLostOutputs(j)
	}
}

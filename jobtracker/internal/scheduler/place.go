package scheduler

import (
	"cmp"
	"container/list"
	"slices"

	"github.com/tusk/tusk/internal/mapred/jobid"
)

// A share is what a user or a job has had of the cluster.
type share struct {
	running int
	served  uint64 // the number of its latest launch
}

// ahead reports whether j has a better claim to a slot than other. Equal claims
// take turns, so that even one slot is shared.
func (j *job) ahead(other *job) bool {
	if j.user != other.user {
		return cmp.Or(cmp.Compare(j.user.running, other.user.running), cmp.Compare(j.user.served, other.user.served)) < 0
	}
	load := func(j *job) int { return (j.running + 1) << (2 - j.Priority) }
	return cmp.Or(cmp.Compare(load(j), load(other)), cmp.Compare(j.served, other.served)) < 0
}

// dispatch hands out slots. Those that have just come free go by fair share.
// Those that were idle already were wanted by no one, and go to any new demand.
func (s *Scheduler) dispatch() {
	s.freed, s.saving = append(s.freed, s.saving...), nil
	for _, w := range s.freed {
		w.saving = false
		s.fill(w)
	}
	s.freed = s.freed[:0]
	for _, j := range s.jobs {
		s.place(j)
	}
	if s.idle.cluster.Len() > 0 {
		s.startEarlyReducers()
	}
	s.makeRoom()
}

// current returns the phase whose tasks a job wants slots for.
func (j *job) current() *phase {
	if j.early() {
		return &j.maps
	}
	return &j.reduces
}

// runnable reports whether a task of p would start, given an idle cluster.
func (p *phase) runnable() bool {
	return p.capable > 0 && !p.job.ended && (p.job.heldUntil.IsZero() || p == &p.job.reduces)
}

// fill starts tasks on a worker until it is full, or no job has any for it.
func (s *Scheduler) fill(w *worker) {
	for w.freeSlots() > 0 {
		t := s.next(w)
		if t == nil {
			break
		}
		if !w.hasRoom(t.phase) {
			// Smaller tasks would otherwise keep a large one out for ever.
			if w.saving = true; !slices.Contains(s.saving, w) {
				s.saving = append(s.saving, w)
			}
			break
		}
		s.launch(t, w)
	}
	s.idle.update(w)
}

// next returns the task with the best claim to a slot of w, or nil.
func (s *Scheduler) next(w *worker) (best *task) {
	allowed := func(t *task) bool { return s.allows(t, w) }
	var far []*job // those that have maps, but none near enough
	for _, j := range s.jobs {
		p := j.current()
		if p.queued == 0 || !p.runnable() || !w.suits(p) || best != nil && !j.ahead(best.phase.job) {
			continue
		}
		t := p.urgent.find(allowed)
		switch {
		case t != nil:
		case p == &j.reduces:
			t = p.queue.find(allowed)
		default:
			if t = j.nearest(w, allowed); t == nil {
				far = append(far, j)
			}
		}
		best = cmp.Or(t, best)
	}
	for _, j := range far {
		if best == nil || j.ahead(best.phase.job) {
			s.passOver(j)
		}
	}
	return best
}

// allows reports whether t may run on w, which suits it. A task keeps away from
// the nodes on which it has failed, for as long as there are others.
func (s *Scheduler) allows(t *task, w *worker) bool {
	if slices.ContainsFunc(t.attempts, func(a *attempt) bool { return a.worker == w }) {
		return false
	}
	if !slices.Contains(t.avoid, w.Node) {
		return true
	}
	tried := len(t.attempts)
	for i, node := range t.avoid {
		other := s.workers[node]
		tried += count(other != nil && other.usable() && other.suits(t.phase) && slices.Index(t.avoid, node) == i)
	}
	return tried >= t.phase.capable
}

func (s *Scheduler) fits(t *task, w *worker) bool {
	return w.suits(t.phase) && w.hasRoom(t.phase) && s.allows(t, w)
}

// idleFor returns the first of some idle workers that t fits, or nil.
func (s *Scheduler) idleFor(t *task, workers *list.List) *worker {
	if workers == nil {
		return nil
	}
	for e := workers.Front(); e != nil; e = e.Next() {
		if w := e.Value.(*worker); s.fits(t, w) {
			return w
		}
	}
	return nil
}

// place starts a job's tasks in slots that were idle already.
func (s *Scheduler) place(j *job) {
	p := j.current()
	if p.queued == 0 || !p.runnable() {
		return
	}
	s.placeAnywhere(p, &p.urgent)
	if p == &j.reduces {
		s.placeAnywhere(p, &p.queue)
		return
	}
	if j.rescan {
		j.rescan = false
		for _, t := range p.queue {
			if s.idle.cluster.Len() == 0 {
				break
			}
			if t.queued {
				s.launchOn(t, s.idleNear(t, j.reach))
			}
		}
	}
	if t := p.first(); t != nil && s.idleFor(t, &s.idle.cluster) != nil {
		s.passOver(j)
	}
}

// placeAnywhere starts the tasks of q for as long as there are slots.
func (s *Scheduler) placeAnywhere(p *phase, q *queue) {
	if q.find(anyTask) == nil || p.capable == 0 {
		return
	}
	for _, t := range *q {
		switch {
		case s.idle.cluster.Len() == 0:
			return
		case !t.queued:
		case t.id.Kind == jobid.Map && s.launchOn(t, s.idleNear(t, offRack)):
		case t.id.Kind == jobid.Reduce && s.launchOn(t, s.idleFor(t, &s.idle.cluster)):
		case len(t.avoid)+len(t.attempts) == 0:
			return // this one was not choosy, so no other will fit
		}
	}
}

func (s *Scheduler) launchOn(t *task, w *worker) bool {
	if w != nil {
		s.launch(t, w)
	}
	return w != nil
}

func (s *Scheduler) launch(t *task, w *worker) {
	p, j := t.phase, t.phase.job
	a := &attempt{id: jobid.Attempt{Task: t.id, Epoch: s.epoch, Try: t.tries}, task: t, worker: w, index: len(p.running), began: s.now, moved: s.now}
	order := Launch{Node: w.Node, Attempt: a.id, Speculative: len(t.attempts) > 0}
	t.tries, t.attempts, p.running = t.tries+1, append(t.attempts, a), append(p.running, a)
	t.setQueued(false)

	s.launches++
	j.running, j.served = j.running+1, s.launches
	j.user.running, j.user.served = j.user.running+1, s.launches
	if j.reviewAt.IsZero() {
		j.reviewAt = s.now.Add(minAge)
	}

	s.attempts[a.id] = a
	w.attempts, w.usedMiB = append(w.attempts, a), w.usedMiB+p.MemoryMiB
	w.serve(j)
	s.idle.update(w)

	if t.id.Kind == jobid.Map {
		d := t.distanceTo(w)
		order.Locality = d.locality()
		j.noteLaunch(d)
	}
	p.countLaunch(order.Locality)
	s.do(order)
	if t.id.Kind == jobid.Reduce {
		j.fetching = append(j.fetching, a)
		s.offerAll(a)
	}
}

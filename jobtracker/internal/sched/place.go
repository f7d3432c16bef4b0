package sched

import (
	"time"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/jobid"
)

// localityWait is how long slots stand idle before a job's maps go one step
// further from their input: see Zaharia et al., "Delay Scheduling" (2010).
const localityWait = 3 * time.Second

// A distance is how far a map runs from its input.
type distance int

const (
	sameNode distance = iota
	sameRack
	offRack
)

var localityCounters = [...]counter.Name{counter.DataLocalMaps, counter.RackLocalMaps, counter.OtherLocalMaps}

func (t *task) distanceTo(w *worker) distance {
	d := offRack
	for _, at := range t.input {
		if at.Node == w.Node {
			return sameNode
		}
		if at.Rack == w.Rack {
			d = sameRack
		}
	}
	return d
}

// A queue holds pending tasks. One that is launched through another queue
// stays in this one until it reaches the front.
type queue []*task

func (q *queue) push(t *task) { *q = append(*q, t) }

// first returns the first task that is still pending, or nil. q may be nil.
func (q *queue) first() *task {
	for ; q != nil && len(*q) > 0; *q = (*q)[1:] {
		if t := (*q)[0]; t.state == pending {
			return t
		}
	}
	return nil
}

func enqueue(queues map[string]*queue, key string, t *task) {
	if queues[key] == nil {
		queues[key] = &queue{}
	}
	queues[key].push(t)
}

// fill finds tasks for a worker that has gained a free slot.
func (s *Scheduler) fill(w *worker) {
	s.idle.update(w)
	for _, j := range s.jobs {
		for w.free() > 0 && !j.ended {
			t := j.next(w)
			if t == nil {
				break
			}
			s.launch(t, w)
		}
	}
}

// next returns the task of j that w should run, or nil.
func (j *job) next(w *worker) *task {
	if j.maps.complete() {
		return j.reduces.queue.first()
	}
	t := j.anyNode.first()
	if t == nil {
		t = j.byNode[w.Node].first()
	}
	if t == nil && j.reach >= sameRack {
		t = j.byRack[w.Rack].first()
	}
	if t == nil && j.reach >= offRack {
		t = j.maps.queue.first()
	}
	return t
}

// place launches a pending map, if there is a free slot within its reach.
func (s *Scheduler) place(t *task) {
	var best *worker
	for _, at := range t.input {
		if w := s.workers[at.Node]; w != nil && w.free() > 0 && (best == nil || w.free() > best.free()) {
			best = w
		}
	}
	for _, at := range t.input {
		if best == nil && (t.anyNode || t.job.reach >= sameRack) {
			best = s.idle.inRack(at.Rack)
		}
	}
	if best == nil && (t.anyNode || t.job.reach >= offRack) {
		best = s.idle.anywhere()
	}
	if best != nil {
		s.launch(t, best)
	}
}

func (s *Scheduler) placePending(j *job) {
	for _, t := range j.maps.queue {
		if s.idle.anywhere() == nil {
			return
		}
		if t.state == pending {
			s.place(t)
		}
	}
}

func (j *job) widensAt() time.Time {
	if j.passedOver.IsZero() || j.reach == offRack {
		return time.Time{}
	}
	return j.passedOver.Add(time.Duration(j.reach+1) * localityWait)
}

// widenReach starts the wait for a local slot, and acts when it runs out.
func (s *Scheduler) widenReach(j *job) {
	if j.ended || j.maps.count[pending] == 0 {
		j.passedOver = time.Time{}
		return
	}
	for at := j.widensAt(); !at.IsZero() && !at.After(s.now); at = j.widensAt() {
		j.reach++
		s.placePending(j)
	}
	if j.passedOver.IsZero() && j.maps.count[pending] > 0 && s.idle.anywhere() != nil {
		j.passedOver = s.now
	}
}

// noteLocality counts a map's launch. A local one renews the wait only if one
// more wave would take all the maps left. Were it always renewed, a file that
// lies on one node would keep a large job there while the cluster stood idle.
func (j *job) noteLocality(d distance) {
	j.counters[localityCounters[d]]++
	if d == sameNode && j.reach == sameNode && j.maps.count[pending] <= j.maps.count[running] {
		j.passedOver = time.Time{}
	}
}

// balance shares slots between a job's maps and its reducers. Reducers start
// early, to fetch while the last maps run, but only in slots that no map wants.
func (s *Scheduler) balance(j *job) {
	for !j.ended && j.maps.count[pending] == 0 && j.reduces.count[pending] > 0 && s.idle.anywhere() != nil {
		s.launch(j.reduces.queue.first(), s.idle.anywhere())
	}
	for !j.ended && j.maps.count[pending] > j.yielding && len(j.fetching) > 0 && s.idle.anywhere() == nil {
		a := j.fetching[len(j.fetching)-1] // it has the least to lose
		a.yielding = true
		j.yielding++
		s.do(Kill{Node: a.worker.Node, Attempt: a.id})
		s.abandon(a.task)
		s.requeue(a.task)
	}
}

func (s *Scheduler) launch(t *task, w *worker) {
	j := t.job
	a := &attempt{id: jobid.Attempt{Task: t.id, Epoch: s.epoch, Try: t.tries}, task: t, worker: w}
	t.tries++
	t.attempt = a
	t.setState(running)
	j.counters[t.phase.launched]++

	s.attempts[a.id] = a
	w.attempts = append(w.attempts, a)
	s.idle.update(w)
	if _, used := w.outputs[j]; !used {
		w.outputs[j] = nil
		j.workers = append(j.workers, w)
	}
	s.do(Launch{Node: w.Node, Attempt: a.id})

	if t.id.Kind == jobid.Map {
		j.noteLocality(t.distanceTo(w))
		return
	}
	j.fetching = append(j.fetching, a)
	var outputs []Output
	for i := range j.maps.tasks {
		if m := &j.maps.tasks[i]; m.state == done {
			outputs = append(outputs, m.attempt.output())
		}
	}
	if len(outputs) > 0 {
		s.do(Offer{Node: w.Node, Attempt: a.id, Outputs: outputs})
	}
}

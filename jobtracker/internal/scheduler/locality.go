package scheduler

import (
	"time"

	"github.com/tusk/tusk/proto/jobpb"
)

// localityWait is how long a job is passed over before its maps go one step
// further from their input: see Zaharia et al., "Delay Scheduling" (2010).
const localityWait = 3 * time.Second

// A distance is how far a map runs from its input.
type distance int

const (
	sameNode distance = iota
	sameRack
	offRack
)

func (d distance) locality() jobpb.Locality { return jobpb.Locality_LOCALITY_NODE + jobpb.Locality(d) }

func (t *task) input() []Location { return t.phase.job.Inputs[t.id.Index] }

func (t *task) distanceTo(w *worker) distance {
	d := offRack
	for _, at := range t.input() {
		if at.Node == w.Node {
			return sameNode
		}
		if at.Rack == w.Rack {
			d = sameRack
		}
	}
	return d
}

// nearest returns the map within reach whose input is nearest to w, or nil.
func (j *job) nearest(w *worker, ok func(*task) bool) *task {
	t := j.byNode[w.Node].find(ok)
	if t == nil && j.reach >= sameRack {
		t = j.byRack[w.Rack].find(ok)
	}
	if t == nil && j.reach >= offRack {
		t = j.maps.queue.find(ok)
	}
	return t
}

// idleNear returns the idle worker that is nearest to a map's input and no
// further than reach, or nil.
func (s *Scheduler) idleNear(t *task, reach distance) (best *worker) {
	for _, at := range t.input() {
		w := s.workers[at.Node]
		if w != nil && w.freeSlots() > 0 && s.fits(t, w) && (best == nil || w.freeSlots() > best.freeSlots()) {
			best = w
		}
	}
	for _, at := range t.input() {
		if best == nil && reach >= sameRack {
			best = s.idleFor(t, s.idle.racks[at.Rack])
		}
	}
	if best == nil && reach >= offRack {
		best = s.idleFor(t, &s.idle.cluster)
	}
	return best
}

// passOver starts a job's wait for a slot near its input, unless it has begun.
func (s *Scheduler) passOver(j *job) {
	if j.passedOver.IsZero() {
		j.passedOver = s.now
	}
}

func (j *job) widensAt() time.Time {
	if j.passedOver.IsZero() || j.reach == offRack || j.maps.queued == 0 {
		return time.Time{}
	}
	return j.passedOver.Add(time.Duration(j.reach+1) * localityWait)
}

// noteLaunch renews the wait after a local launch, but only if one more wave
// would take all the maps left. Were it always renewed, a file that lies on one
// node would keep a large job there while the cluster stood idle.
func (j *job) noteLaunch(d distance) {
	if d == sameNode && j.reach == sameNode && j.maps.queued <= len(j.maps.running) {
		j.passedOver = time.Time{}
	}
}

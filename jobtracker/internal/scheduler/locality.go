package scheduler

import (
	"time"

	"github.com/tusk/tusk/proto/jobpb"
)

// localityWait is how long a job turns down slots before its maps may run one step further from their input: first
// on the same node, then in the same rack, then anywhere. See Zaharia et al., "Delay Scheduling" (2010).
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

// nearest returns the pending map whose input is nearest to w, among the maps that ok accepts and that are within
// the job's maxDistance. It returns nil if there is none.
func (j *job) nearest(w *worker, ok func(*task) bool) *task {
	t := j.byNode[w.Node].find(ok)
	if t == nil && j.maxDistance >= sameRack {
		t = j.byRack[w.Rack].find(ok)
	}
	if t == nil && j.maxDistance >= offRack {
		t = j.maps.queue.find(ok)
	}
	return t
}

// idleNear returns the idle worker that is nearest to a map's input and no further than maxDistance, or nil.
func (s *Scheduler) idleNear(t *task, maxDistance distance) (best *worker) {
	for _, at := range t.input() {
		w := s.workers[at.Node]
		if w != nil && w.freeSlots() > 0 && s.fits(t, w) && (best == nil || w.freeSlots() > best.freeSlots()) {
			best = w
		}
	}
	for _, at := range t.input() {
		if best == nil && maxDistance >= sameRack {
			best = s.idleFor(t, s.idle.racks[at.Rack])
		}
	}
	if best == nil && maxDistance >= offRack {
		best = s.idleFor(t, &s.idle.cluster)
	}
	return best
}

// startLocalityWait records that a job has turned down a slot, unless the job is already waiting for locality.
func (s *Scheduler) startLocalityWait(j *job) {
	if j.waitingSince.IsZero() {
		j.waitingSince = s.now
	}
}

// relaxesAt returns when the job's maxDistance next grows, or the zero time if it will not.
func (j *job) relaxesAt() time.Time {
	if j.waitingSince.IsZero() || j.maxDistance == offRack || j.maps.queued == 0 {
		return time.Time{}
	}
	return j.waitingSince.Add(time.Duration(j.maxDistance+1) * localityWait)
}

// noteLaunch restarts the job's locality wait after a node-local launch, but only if the remaining maps fit in one
// more wave. If every local launch restarted the wait, a large job whose input is on one node would run only there
// while the rest of the cluster stood idle.
func (j *job) noteLaunch(d distance) {
	if d == sameNode && j.maxDistance == sameNode && j.maps.queued <= len(j.maps.running) {
		j.waitingSince = time.Time{}
	}
}

package scheduler

import "slices"

func (e WorkerLeaving) apply(s *Scheduler) {
	w := s.workers[e.Node]
	if w.leaving {
		return
	}
	if w.usable() {
		s.adjustCapable(w, -1)
	}
	w.leaving = true
	s.excluded, s.leaving = without(s.excluded, w), append(s.leaving, w)
	s.idle.update(w)
}

// disconnectDrained emits Disconnect for each leaving worker that runs no attempt, and holds no map output that a
// reducer on another worker could still fetch.
func (s *Scheduler) disconnectDrained() {
	s.leaving = slices.DeleteFunc(s.leaving, func(w *worker) bool {
		feeds := func(j *job) bool { return len(w.outputs[j]) > 0 && j.reduces.capable > 0 }
		if len(w.attempts) > 0 || slices.ContainsFunc(s.jobs, feeds) {
			return false
		}
		s.emit(Disconnect{Node: w.Node})
		return true
	})
}

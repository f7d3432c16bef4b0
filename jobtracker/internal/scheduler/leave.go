package scheduler

import "slices"

func (e WorkerLeaving) apply(s *Scheduler) {
	w := s.workers[e.Node]
	if w.leaving {
		return
	}
	if w.usable() {
		s.enlist(w, -1)
	}
	w.leaving, s.barred, s.leaving = true, without(s.barred, w), append(s.leaving, w)
	s.idle.update(w)
}

// dismiss lets go the leaving workers that run nothing, and hold no map output
// that another worker's reducer could fetch.
func (s *Scheduler) dismiss() {
	s.leaving = slices.DeleteFunc(s.leaving, func(w *worker) bool {
		feeds := func(j *job) bool { return len(w.outputs[j]) > 0 && j.reduces.capable > 0 }
		if len(w.attempts) > 0 || slices.ContainsFunc(s.jobs, feeds) {
			return false
		}
		s.do(Dismiss{Node: w.Node})
		return true
	})
}

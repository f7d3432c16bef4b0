package scheduler

import "time"

// A worker is excluded for exclusionTime after maxNodeFailures consecutive failures. A failure counts only once its
// task has succeeded on another attempt, so a job that fails everywhere excludes no worker.
const (
	maxNodeFailures = 3
	exclusionTime   = 2 * time.Minute
)

// A failure records where an attempt failed. It counts against that worker if the task later succeeds.
type failure struct {
	worker    *worker
	successes int // the worker's count of successful attempts when this attempt failed
}

// noteFailure records that an attempt failed on its worker, which the task then avoids.
func (s *Scheduler) noteFailure(a *attempt) {
	t := a.task
	t.avoid = append(t.avoid, a.worker.Node)
	t.failedAt = append(t.failedAt, failure{a.worker, a.worker.successes})
}

// noteSuccess records that an attempt succeeded. The task's earlier failures now count against the workers where
// they happened, unless such a worker has had a success since.
func (s *Scheduler) noteSuccess(a *attempt) {
	t := a.task
	a.worker.successes++
	a.worker.failureCount = 0
	t.phase.successes++
	t.phase.successTime += s.now.Sub(a.began)
	for _, f := range t.failedAt {
		if w := f.worker; w.usable() && w.successes == f.successes {
			if w.failureCount++; w.failureCount >= maxNodeFailures && s.canExclude(len(s.excluded)+1) {
				s.exclude(w)
			}
		}
	}
	t.failedAt = nil
}

// canExclude reports whether n workers may be excluded at once. The limit is half of the workers.
func (s *Scheduler) canExclude(n int) bool { return 2*n <= len(s.workers) }

func (s *Scheduler) exclude(w *worker) {
	w.excludedUntil, w.failureCount = s.now.Add(exclusionTime), 0
	s.excluded = append(s.excluded, w)
	s.adjustCapable(w, -1)
	s.idle.update(w)
	s.emit(Exclude{Node: w.Node, Until: w.excludedUntil})
}

// liftExclusions readmits the workers whose exclusion has expired, and more if over half of the workers are
// excluded.
func (s *Scheduler) liftExclusions() {
	for len(s.excluded) > 0 && (s.due(s.excluded[0].excludedUntil) || !s.canExclude(len(s.excluded))) {
		w := s.excluded[0]
		w.excludedUntil, s.excluded = time.Time{}, s.excluded[1:]
		s.adjustCapable(w, 1)
		s.free(w)
	}
}

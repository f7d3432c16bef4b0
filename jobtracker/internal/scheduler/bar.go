package scheduler

import "time"

// A worker is barred for barTime after maxStrikes failures in a row, each of a
// task that then succeeded elsewhere. So a broken job bars no one.
const (
	maxStrikes = 3
	barTime    = 2 * time.Minute
)

// A failure is one that may yet prove to be its worker's fault.
type failure struct {
	worker    *worker
	successes int // that the worker had had by then
}

// blame notes that an attempt failed where it ran.
func (s *Scheduler) blame(a *attempt) {
	t := a.task
	t.avoid = append(t.avoid, a.worker.Node)
	t.failedAt = append(t.failedAt, failure{a.worker, a.worker.successes})
}

// credit notes that an attempt succeeded where it ran.
func (s *Scheduler) credit(a *attempt) {
	t := a.task
	a.worker.successes, a.worker.strikes = a.worker.successes+1, 0
	t.phase.timed, t.phase.worked = t.phase.timed+1, t.phase.worked+s.now.Sub(a.began)
	for _, f := range t.failedAt {
		if w := f.worker; w.usable() && w.successes == f.successes {
			if w.strikes++; w.strikes >= maxStrikes && s.canSpare(len(s.barred)+1) {
				s.bar(w)
			}
		}
	}
	t.failedAt = nil
}

// canSpare reports whether so many workers may be barred: no more than half.
func (s *Scheduler) canSpare(n int) bool { return 2*n <= len(s.workers) }

func (s *Scheduler) bar(w *worker) {
	w.barredUntil, w.strikes, s.barred = s.now.Add(barTime), 0, append(s.barred, w)
	s.enlist(w, -1)
	s.idle.update(w)
	s.do(Bar{Node: w.Node, Until: w.barredUntil})
}

func (s *Scheduler) liftBars() {
	for len(s.barred) > 0 && (s.due(s.barred[0].barredUntil) || !s.canSpare(len(s.barred))) {
		w := s.barred[0]
		w.barredUntil, s.barred = time.Time{}, s.barred[1:]
		s.enlist(w, 1)
		s.free(w)
	}
}

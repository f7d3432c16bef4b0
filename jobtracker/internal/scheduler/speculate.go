package scheduler

import (
	"cmp"
	"slices"
	"time"
)

// Speculation follows Zaharia et al., "Improving MapReduce Performance in
// Heterogeneous Environments" (2008): copy the attempts that will end last.
const (
	// minAge keeps short tasks, whose times are mostly noise, from being copied.
	minAge      = 5 * time.Second
	reviewEvery = 500 * time.Millisecond
	// A phase may have minCopies at once, or a tenth of its attempts if that is more.
	minCopies = 10
)

// speculate queues a second attempt for each task that a fresh one would clearly
// finish sooner, once no other task of its phase needs a slot.
func (s *Scheduler) speculate(j *job) {
	j.reviewAt = time.Time{}
	if j.running == 0 {
		return
	}
	j.reviewAt = s.now.Add(reviewEvery)
	p := j.current()
	// A new reducer needs every map's output, and some of it is gone.
	if !p.Speculate || p.queued > 0 || p.capable < 2 || len(j.lostOutputs) > 0 && p == &j.reduces {
		return
	}
	usual, known := s.usualTime(p)
	if !known {
		return
	}
	var slow []*attempt
	room := max(minCopies, len(p.running)/10)
	for _, a := range p.running {
		room -= count(a.task.attempts[0] != a)
		if !a.task.copied && s.now.Sub(a.began) >= minAge && s.timeLeft(a) > usual*3/2 {
			slow = append(slow, a)
		}
	}
	slices.SortStableFunc(slow, func(a, b *attempt) int { return cmp.Compare(s.timeLeft(b), s.timeLeft(a)) })
	for _, a := range slow[:min(len(slow), max(room, 0))] {
		a.task.copied = true
		a.task.setQueued(true)
		p.urgent.push(a.task)
	}
}

// timeLeft extends an attempt's rate of progress to its end. One that has stalled
// is expected to stay so for as long again, however far it has come.
func (s *Scheduler) timeLeft(a *attempt) time.Duration {
	stalled := s.now.Sub(a.moved)
	if a.progress == 0 {
		return stalled
	}
	return max(stalled, s.now.Sub(a.began)/time.Duration(a.progress)*time.Duration(complete-a.progress))
}

// usualTime returns how long an attempt of p takes: the mean of those that have
// succeeded, or before any has, the median that the running ones are heading for.
func (s *Scheduler) usualTime(p *phase) (usual time.Duration, known bool) {
	if p.timed > 0 {
		return p.worked / time.Duration(p.timed), true
	}
	var expected []time.Duration
	for _, a := range p.running {
		if a.progress > 0 {
			expected = append(expected, s.now.Sub(a.began)+s.timeLeft(a))
		}
	}
	if len(expected) == 0 {
		return 0, false
	}
	slices.Sort(expected)
	return expected[(len(expected)-1)/2], true
}

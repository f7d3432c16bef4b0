package scheduler

import (
	"cmp"
	"slices"
	"time"
)

// Speculative execution follows Zaharia et al., "Improving MapReduce Performance in Heterogeneous Environments"
// (2008): start a second attempt for the tasks that are expected to finish last.
const (
	// minAge is how long an attempt must have run before its task is speculated. Shorter times are mostly noise.
	minAge         = 5 * time.Second
	speculateEvery = 500 * time.Millisecond
	// A phase may run minSpeculative speculative attempts at once, or a tenth of its running attempts if that is
	// more.
	minSpeculative = 10
)

// speculate queues a speculative attempt for each straggler: a task whose attempt needs over 1.5 times a usual
// attempt's time to finish. A task is speculated at most once, and only when no other task of its phase is waiting
// for a slot.
func (s *Scheduler) speculate(j *job) {
	j.speculateAt = time.Time{}
	if j.running == 0 {
		return
	}
	j.speculateAt = s.now.Add(speculateEvery)
	p := j.current()
	// Reducers are not speculated while any map output is lost, because a new reducer would need that output.
	if !p.Speculate || p.queued > 0 || p.capable < 2 || len(j.lostOutputs) > 0 && p == &j.reduces {
		return
	}
	usual, known := s.usualTime(p)
	if !known {
		return
	}
	var slow []*attempt
	room := max(minSpeculative, len(p.running)/10)
	for _, a := range p.running {
		room -= count(a.task.attempts[0] != a)
		if !a.task.speculated && s.now.Sub(a.began) >= minAge && s.timeLeft(a) > usual*3/2 {
			slow = append(slow, a)
		}
	}
	slices.SortStableFunc(slow, func(a, b *attempt) int { return cmp.Compare(s.timeLeft(b), s.timeLeft(a)) })
	for _, a := range slow[:min(len(slow), max(room, 0))] {
		a.task.speculated = true
		a.task.setQueued(true)
		p.urgent.push(a.task)
	}
}

// timeLeft estimates how much longer an attempt will run, from its rate of progress so far. The estimate is at
// least the time since the attempt last made progress, so that an attempt that stalls near its end is still a
// straggler.
func (s *Scheduler) timeLeft(a *attempt) time.Duration {
	stalled := s.now.Sub(a.progressedAt)
	if a.progress == 0 {
		return stalled
	}
	return max(stalled, s.now.Sub(a.began)/time.Duration(a.progress)*time.Duration(complete-a.progress))
}

// usualTime returns how long an attempt of p usually takes: the mean time of the successful attempts or, if there
// is none yet, the median estimated time of the running attempts.
func (s *Scheduler) usualTime(p *phase) (usual time.Duration, known bool) {
	if p.successes > 0 {
		return p.successTime / time.Duration(p.successes), true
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

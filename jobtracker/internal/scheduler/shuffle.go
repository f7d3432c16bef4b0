package scheduler

import (
	"fmt"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// maxBadFetches is how often a map runs again because its output could not be
// had. That is the fault of a node, so it is apart from the task's failures.
const maxBadFetches = 10

// hold notes that a map's output is on its worker.
func (s *Scheduler) hold(a *attempt) {
	j := a.task.phase.job
	a.task.setDone(true)
	a.worker.outputs[j] = append(a.worker.outputs[j], a)
	s.do(Verdict{Attempt: a.id, State: jobpb.AttemptState_ATTEMPT_STATE_SUCCEEDED})
}

// offer tells the reducers that are fetching of newly finished maps.
func (s *Scheduler) offer(j *job, outputs []Output) {
	for _, reducer := range j.fetching {
		s.do(Offer{Node: reducer.worker.Node, Attempt: reducer.id, Outputs: outputs})
		reducer.began, reducer.moved = s.now, s.now // until now it was only waiting
	}
}

// adopt takes up those of a worker's outputs whose maps are still wanted.
func (s *Scheduler) adopt(w *worker, kept []Past) {
	adopted := map[*job][]Output{}
	for _, past := range kept {
		t := s.task(past.Attempt.Task)
		if t == nil || !t.shuffled() || t.done && !t.winner.worker.lost {
			continue
		}
		if past.Attempt.Epoch != s.epoch {
			t.phase.countLaunch(past.Locality)
		}
		j, a := t.phase.job, &attempt{id: past.Attempt, task: t, worker: w, dropped: true}
		w.serve(j)
		if s.choose(a, past.Counters); !j.ended {
			s.hold(a)
			adopted[j] = append(adopted[j], a.output())
		}
	}
	for _, j := range s.jobs {
		if adopted[j] != nil {
			s.offer(j, adopted[j])
		}
	}
}

// offerAll tells a new reducer of the maps that are done.
func (s *Scheduler) offerAll(reducer *attempt) {
	j := reducer.task.phase.job
	var outputs []Output
	for i := range j.maps.tasks {
		if m := &j.maps.tasks[i]; m.done {
			outputs = append(outputs, m.winner.output())
		}
	}
	if len(outputs) > 0 {
		s.do(Offer{Node: reducer.worker.Node, Attempt: reducer.id, Outputs: outputs})
	}
}

func (e FetchFailed) apply(s *Scheduler) {
	t, reducer := s.task(e.Map.Task), s.live(e.Reducer)
	if t == nil || reducer == nil || !t.shuffled() || !t.done || t.winner.id != e.Map {
		return
	}
	a := t.winner
	if earlier, again := reducer.missed[t.id.Index]; again && earlier != a.worker.Node {
		// It could not reach two nodes, so the fault is likelier to be its own.
		s.drop(reducer)
		s.do(Kill{Node: reducer.worker.Node, Attempt: reducer.id})
		s.blame(reducer)
		s.fail(reducer, fmt.Sprintf("could fetch the output of %s from neither %s nor %s", t.id, earlier, a.worker.Node))
		return
	}
	if reducer.missed == nil {
		reducer.missed = map[int]string{}
	}
	reducer.missed[t.id.Index] = a.worker.Node

	const why = "left output that a reducer could not fetch"
	t.unchoose()
	s.blame(a)
	s.condemn(a, why, false)
	if t.badFetches++; t.badFetches < maxBadFetches {
		s.requeue(t)
		return
	}
	s.failJob(t.phase.job, fmt.Sprintf("%s on %s, like %d before it, %s; check that workers can reach one another", a.id, a.worker.Node, t.badFetches-1, why), jobid.Attempt{})
}

// rerunLostOutputs runs maps again whose output went with a worker, as soon as
// some reducer has yet to fetch.
func (s *Scheduler) rerunLostOutputs(j *job) {
	if j.reduces.queued == 0 && len(j.fetching) == 0 {
		return
	}
	lost := j.lostOutputs
	j.lostOutputs = nil
	for _, a := range lost {
		if t := a.task; t.winner == a && !j.ended {
			t.unchoose()
			s.excuse(a, "its output was lost with its worker")
			s.requeue(t)
		}
	}
}

// early reports whether a job's reducers would have maps to wait for.
func (j *job) early() bool { return !j.maps.complete() }

// maxYields is how many of a job's reducers may lose their slots before the rest
// stop starting early: on a busy cluster they would fetch in vain again and again.
const maxYields = 100

// startEarlyReducers gives reducers the slots that no other task wants, so that they
// fetch while the last maps run.
func (s *Scheduler) startEarlyReducers() {
	for _, j := range s.jobs {
		if p := j.current(); p.queued > 0 && p.runnable() {
			return
		}
	}
	for _, j := range s.jobs {
		if j.early() && j.maps.queued == 0 && j.yields < maxYields && j.maps.done >= int(j.SlowStart*float64(len(j.maps.tasks))) {
			s.placeAnywhere(&j.reduces, &j.reduces.urgent)
			s.placeAnywhere(&j.reduces, &j.reduces.queue)
		}
	}
}

// makeRoom takes slots back from early reducers, for tasks that could work now.
func (s *Scheduler) makeRoom() {
	wanted := 0
	for _, j := range s.jobs {
		p := j.current()
		if t := p.first(); t != nil && p.runnable() && s.idleFor(t, &s.idle.cluster) == nil {
			wanted += p.queued
		}
	}
	for _, j := range s.jobs {
		for s.yielding < wanted && j.early() && len(j.fetching) > 0 {
			a := j.fetching[len(j.fetching)-1] // it has the least to lose
			a.yielding, s.yielding, j.yields = true, s.yielding+1, j.yields+1
			s.cancel(a, "it gave its slot to a task that could work now")
			s.requeue(a.task)
		}
	}
}

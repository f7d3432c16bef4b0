package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// A simulation plays workers whose maps take a random time, and whose reducers
// end once they have been offered every map.
type simulation struct {
	tb    testing.TB
	rng   *rand.Rand
	sched *Scheduler
	now   time.Time
	nodes []Location
	slots int

	longest   time.Duration // that an attempt takes
	failEvery int           // one attempt in so many fails; 0 for none

	agenda    []appointment // a heap
	running   map[jobid.Attempt]string
	load      map[string]int
	missing   map[jobid.Attempt]map[int]bool // the maps that a reducer still needs
	jobs      map[jobid.Job]JobAdded
	committed map[jobid.Task]int
	finished  map[jobid.Job]*jobpb.JobStatus
}

type appointment struct {
	at    time.Time
	event Event
}

func simulate(tb testing.TB, seed uint64, workers, slots int, longest time.Duration) *simulation {
	s := &simulation{
		tb: tb, rng: rand.New(rand.NewPCG(seed, 0)), sched: New(1), now: time.Unix(0, 0), slots: slots, longest: longest,
		running: map[jobid.Attempt]string{}, load: map[string]int{}, missing: map[jobid.Attempt]map[int]bool{},
		jobs: map[jobid.Job]JobAdded{}, committed: map[jobid.Task]int{}, finished: map[jobid.Job]*jobpb.JobStatus{},
	}
	for i := range workers {
		s.nodes = append(s.nodes, Location{Node: fmt.Sprint("node", i), Rack: fmt.Sprint("rack", i/20)})
		s.step(WorkerJoined{Location: s.nodes[i], Slots: slots})
	}
	return s
}

func (s *simulation) job(id jobid.Job, maps, reducers int) JobAdded {
	e := JobAdded{Job: id, Maps: make([][]Location, maps), Reducers: reducers, MapAttempts: 100, ReduceAttempts: 100}
	for i := range e.Maps {
		for len(e.Maps[i]) < min(3, len(s.nodes)) {
			if at := s.nodes[s.rng.IntN(len(s.nodes))]; !slices.Contains(e.Maps[i], at) {
				e.Maps[i] = append(e.Maps[i], at)
			}
		}
	}
	s.jobs[id] = e
	return e
}

// after puts e on the agenda, a random part of limit from now.
func (s *simulation) after(limit time.Duration, e Event) {
	s.agenda = append(s.agenda, appointment{s.now.Add(limit/4 + time.Duration(s.rng.Int64N(int64(limit*3/4)))), e})
	h := s.agenda
	for i := len(h) - 1; h[i].at.Before(h[(i-1)/2].at); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (s *simulation) pop() appointment {
	first, h := s.agenda[0], s.agenda
	h[0], h = h[len(h)-1], h[:len(h)-1]
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].at.Before(h[child].at) {
			child++
		}
		if !h[child].at.Before(h[i].at) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	s.agenda = h
	return first
}

func (s *simulation) run() {
	for {
		switch wake := s.sched.WakeAt(); {
		case !wake.IsZero() && (len(s.agenda) == 0 || wake.Before(s.agenda[0].at)):
			s.now = wake
			s.step(Tick{})
		case len(s.agenda) > 0:
			next := s.pop()
			s.now = next.at
			s.step(next.event)
		default:
			return
		}
	}
}

func (s *simulation) end(a jobid.Attempt) {
	if node, ok := s.running[a]; ok {
		s.load[node]--
		delete(s.running, a)
		delete(s.missing, a)
	}
}

func (s *simulation) step(e Event) {
	switch e := e.(type) {
	case AttemptEnded:
		s.end(e.Attempt)
	case WorkerLost:
		for a, node := range s.running {
			if node == e.Node {
				s.end(a)
			}
		}
		i := slices.IndexFunc(s.nodes, func(at Location) bool { return at.Node == e.Node })
		s.after(s.longest, WorkerJoined{Location: s.nodes[i], Slots: s.slots})
	}
	for _, a := range s.sched.Step(s.now, e) {
		s.perform(a)
	}
}

func (s *simulation) perform(action Action) {
	switch a := action.(type) {
	case Launch:
		s.running[a.Attempt] = a.Node
		if s.load[a.Node]++; s.load[a.Node] > s.slots {
			s.tb.Fatalf("%s is one too many for %s", a.Attempt, a.Node)
		}
		if maps := len(s.jobs[a.Attempt.Job].Maps); a.Attempt.Kind == jobid.Reduce && maps > 0 {
			s.missing[a.Attempt] = map[int]bool{}
			for i := range maps {
				s.missing[a.Attempt][i] = true
			}
			return
		}
		s.work(a.Attempt)
	case Offer:
		missing := s.missing[a.Attempt]
		for _, o := range a.Outputs {
			if s.sched.workers[o.Node] == nil {
				s.tb.Fatalf("%s is offered from %s, which is lost", o.Attempt, o.Node)
			}
			if s.unlucky() {
				s.after(time.Millisecond, FetchFailed{Attempt: o.Attempt})
			} else {
				delete(missing, o.Attempt.Index)
			}
		}
		if missing != nil && len(missing) == 0 {
			delete(s.missing, a.Attempt)
			s.after(time.Millisecond, Fetched{Attempt: a.Attempt})
			s.work(a.Attempt)
		}
	case Kill:
		s.after(time.Millisecond, AttemptEnded{Attempt: a.Attempt, Result: &jobpb.TaskResult{Failure: "killed"}})
	case Commit:
		s.committed[a.Attempt.Task]++
		s.after(time.Millisecond, CommitEnded{Attempt: a.Attempt})
	case Finish:
		if s.finished[a.Job] != nil {
			s.tb.Fatalf("%s finished twice", a.Job)
		}
		s.finished[a.Job] = a.Status
	}
}

func (s *simulation) unlucky() bool { return s.failEvery > 0 && s.rng.IntN(s.failEvery) == 0 }

func (s *simulation) work(a jobid.Attempt) {
	result := success
	if s.unlucky() {
		result = &jobpb.TaskResult{Failure: "broke"}
	}
	s.after(s.longest, AttemptEnded{Attempt: a, Result: result})
}

func (s *simulation) counters(job jobid.Job) counter.Set {
	set := counter.Set{}
	set.Add(s.finished[job].GetCounters())
	return set
}

func TestEveryJobEndsAndEachTaskCommitsOnce(t *testing.T) {
	for seed := range uint64(300) {
		s := simulate(t, seed, 1+int(seed%4), 1+int(seed/4%2), 4*time.Second)
		s.failEvery = 12
		for i := range 4 {
			s.after(10*time.Second, s.job(jobid.Job(fmt.Sprint("job", i)), s.rng.IntN(12), s.rng.IntN(5)))
		}
		for _, at := range s.nodes {
			s.after(40*time.Second, WorkerLost{Node: at.Node})
		}
		s.run()
		for id, job := range s.jobs {
			if state := s.finished[id].GetState(); state != jobpb.JobState_JOB_STATE_SUCCEEDED {
				t.Fatalf("seed %d: %s is %s", seed, id, state)
			}
			if got, want := s.counters(id)[counted], len(job.Maps)+job.Reducers; got != int64(want) {
				t.Errorf("seed %d: %s counted %d tasks of %d", seed, id, got, want)
			}
			kind, last := jobid.Reduce, job.Reducers
			if last == 0 {
				kind, last = jobid.Map, len(job.Maps)
			}
			for i := range last {
				if task := (jobid.Task{Job: id, Kind: kind, Index: i}); s.committed[task] != 1 {
					t.Errorf("seed %d: %s was committed %d times", seed, task, s.committed[task])
				}
			}
		}
		if len(s.running)+len(s.sched.attempts)+len(s.sched.jobs) > 0 {
			t.Errorf("seed %d: attempts or jobs are left", seed)
		}
	}
}

func TestASmallJobIsLocalWhateverTheSlots(t *testing.T) {
	for seed := range uint64(1000) {
		s := simulate(t, seed, 5, 1+int(seed%8), 2500*time.Millisecond)
		s.step(s.job("job", 24, 3))
		s.run()
		if local := s.counters("job")[counter.DataLocalMaps]; local < 23 {
			t.Errorf("seed %d: %d maps of 24 were local", seed, local)
		}
	}
}

// BenchmarkPlacement includes the cost of the simulation.
func BenchmarkPlacement(b *testing.B) {
	for _, workers := range []int{200, 2000} {
		b.Run(fmt.Sprint(workers, "workers"), func(b *testing.B) {
			maps := 100 * workers
			var s *simulation
			for b.Loop() {
				s = simulate(b, 1, workers, 4, 2*time.Second)
				s.step(s.job("job", maps, 0))
				s.run()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*maps), "ns/placement")
			b.ReportMetric(100*float64(s.counters("job")[counter.DataLocalMaps])/float64(maps), "%local")
		})
	}
}

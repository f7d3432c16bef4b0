package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// A reason says why a phase's pending tasks are not running.
type reason int

const (
	notWaiting reason = iota
	noWorkers
	noConfinement
	noPlatform
	noJava
	tooLarge
	allExcluded
	rejoining
	forMaps
	forSlot
	forMemory
	forLocalSlot
	forOtherNode
)

func (s *Scheduler) reason(p *phase) reason {
	t, j := p.first(), p.job
	switch {
	case t == nil || len(t.attempts) > 0:
		return notWaiting
	case p.capable == 0:
		return s.whyNoWorker(p)
	case p != j.current():
		return forMaps
	case !p.runnable():
		return rejoining
	case s.idleFor(t, &s.idle.cluster) != nil:
		return forLocalSlot
	case len(t.avoid) > 0 && s.idle.cluster.Len() > 0:
		return forOtherNode
	case s.idle.cluster.Len()+len(s.reserved) > 0:
		return forMemory
	}
	return forSlot
}

// whyNoWorker says why no usable worker can run p's tasks. It scans every worker, which is affordable because the
// case is rare. The reason is that of the worker which comes nearest to being able to run them.
func (s *Scheduler) whyNoWorker(p *phase) reason {
	why := noWorkers
	for _, w := range s.workers {
		switch {
		case w.leaving:
		case w.suits(p):
			return allExcluded
		case !w.mayRun(p.job):
			why = max(why, noConfinement)
		case !w.hasPlatform(p.job):
			why = max(why, noPlatform)
		case w.Java < p.job.Java:
			why = max(why, noJava)
		default:
			why = tooLarge
		}
	}
	return why
}

func (r reason) explain(p *phase) string {
	switch r {
	case noWorkers:
		return `no workers are running; start them ("tusk up" on a local cluster)`
	case noConfinement:
		return "no worker can confine the tasks of " + p.job.User + `, who is not a superuser; "tusk doctor" says why`
	case noPlatform:
		return "no worker runs " + p.job.Platform + ", which the job's binary is built for"
	case noJava:
		return jobconf.NoJava(p.job.Java)
	case tooLarge:
		return fmt.Sprintf("a task needs %d MiB, more memory than any node has", p.MemoryMiB)
	case allExcluded:
		return "the only workers that could run it are excluded for a while, after repeated failures"
	case rejoining:
		return "workers are telling a new jobtracker which maps they hold"
	case forMaps:
		return "the maps come first"
	case forSlot:
		return "every slot is in use"
	case forMemory:
		return fmt.Sprintf("no worker that can run it has both a slot and %d MiB of memory free", p.MemoryMiB)
	case forLocalSlot:
		return "waiting briefly for a local slot, beside the input"
	case forOtherNode:
		return "waiting for a slot on another node than where it failed"
	}
	return ""
}

// Check returns an error if none of the connected workers has the platform, Java, memory and confinement that a job
// needs. If there are no workers at all it returns nil, and the job waits for some to join.
func (s *Scheduler) Check(spec Job) error {
	for _, need := range []struct {
		tasks int
		kind  jobid.Kind
	}{
		{len(spec.Inputs), jobid.Map},
		{spec.Reducers, jobid.Reduce},
	} {
		p := &phase{job: &job{Job: spec}, TaskPolicy: spec.Policy(need.kind)}
		why := s.whyNoWorker(p)
		if need.tasks == 0 || why == noWorkers || why == allExcluded {
			continue
		}
		largest := slices.MaxFunc(slices.Collect(maps.Values(s.workers)), func(a, b *worker) int {
			eligible := func(w *worker) int { return count(!w.leaving && w.mayRun(p.job)) }
			return cmp.Or(eligible(a)-eligible(b), count(b.leaving)-count(a.leaving),
				cmp.Compare(a.MemoryMiB, b.MemoryMiB), cmp.Compare(a.Node, b.Node))
		})
		if why == noConfinement {
			const format = "no worker can confine the tasks of %s, who is not a superuser; on %s, %s"
			return errcode.Unsupported.Errorf(format, spec.User, largest.Node, largest.CannotConfine)
		}
		if why == noPlatform {
			return errcode.Unsupported.Errorf("the workers run %s", largest.Platform)
		}
		if why == noJava {
			return errcode.Unsupported.Errorf("%s", why.explain(p))
		}
		const format = "%s: the largest offers %d MiB; lower %s"
		return errcode.Limit.Errorf(format, why.explain(p), largest.MemoryMiB, jobconf.MemoryKey(need.kind))
	}
	return nil
}

// A snapshot is the part of a job's status that watchers follow. The Scheduler emits a Report when a job's snapshot
// changes.
type snapshot struct {
	known                     bool
	mapPercent, reducePercent int32
	maps, reduces             reason
}

func (s *Scheduler) snapshot(j *job) snapshot {
	now := snapshot{known: true, mapPercent: 100, maps: s.reason(&j.maps), reduces: s.reason(&j.reduces)}
	if n := len(j.maps.tasks); n > 0 {
		now.mapPercent = int32(j.maps.progress / n / 10)
	}
	if n := len(j.reduces.tasks); n > 0 {
		now.reducePercent = int32(j.reduces.progress / n / 10)
	}
	return now
}

func (st snapshot) status(j *job) *jobpb.JobStatus {
	status := &jobpb.JobStatus{
		State:         jobpb.JobState_JOB_STATE_RUNNING,
		MapPercent:    st.mapPercent,
		ReducePercent: st.reducePercent,
		Maps:          j.maps.totals(st.maps),
		Reduces:       j.reduces.totals(st.reduces),
	}
	if status.Waiting = status.Maps.Waiting; st.maps == notWaiting && st.reduces != forMaps {
		status.Waiting = status.Reduces.Waiting
	}
	return status
}

func (p *phase) totals(why reason) *jobpb.TaskTotals {
	pending := p.queued
	if len(p.urgent) > 0 { // tasks queued for a speculative attempt are in urgent, and are not pending
		for _, a := range p.running {
			pending -= count(a.task.queued)
		}
	}
	return &jobpb.TaskTotals{
		Pending: int32(pending),
		Running: int32(len(p.tasks) - p.done - pending),
		Done:    int32(p.done),
		Waiting: why.explain(p),
	}
}

func (s *Scheduler) report(j *job) {
	if now := s.snapshot(j); now != j.reported && !j.ended {
		j.reported = now
		s.emit(Report{Job: j.ID, Status: now.status(j)})
	}
}

// Status returns a running job's status with its counters so far, or nil if the job is not running.
func (s *Scheduler) Status(id jobid.Job) *jobpb.JobStatus {
	j := s.job(id)
	if j == nil {
		return nil
	}
	status := s.snapshot(j).status(j)
	status.Counters = j.counters().List()
	return status
}

// Statuses returns the status of every running job, without counters.
func (s *Scheduler) Statuses() map[jobid.Job]*jobpb.JobStatus {
	all := make(map[jobid.Job]*jobpb.JobStatus, len(s.jobs))
	for _, j := range s.jobs {
		all[j.ID] = s.snapshot(j).status(j)
	}
	return all
}

// Load returns how many of a worker's slots are in use, and whether the worker is excluded.
func (s *Scheduler) Load(node string) (busy int, excluded bool) {
	w := s.workers[node]
	if w == nil {
		return 0, false
	}
	return len(w.attempts), !w.excludedUntil.IsZero()
}

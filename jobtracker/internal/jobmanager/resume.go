package jobmanager

import (
	"cmp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
	"github.com/tusk/tusk/proto/jobpb"
)

// resumeAll takes up the jobs that earlier terms recorded. Those that run take
// several calls each, and nothing is served meanwhile, so they overlap.
func (t *Term) resumeAll(records []*jobstorepb.Job) {
	slices.SortFunc(records, func(a, b *jobstorepb.Job) int {
		return cmp.Or(cmp.Compare(a.GetFinishedMs(), b.GetFinishedMs()), cmp.Compare(a.GetSubmittedMs(), b.GetSubmittedMs()))
	})
	var resuming errgroup.Group
	resuming.SetLimit(maxPlanning)
	for _, record := range records {
		if record.GetStatus().GetState() != jobpb.JobState_JOB_STATE_RUNNING {
			t.resumeEnded(record)
			continue
		}
		resuming.Go(func() error {
			t.resumeRunning(record)
			return nil
		})
	}
	_ = resuming.Wait() // a failure ends its job, or the term
}

func (t *Term) resumeRunning(record *jobstorepb.Job) {
	t.mu.Lock()
	j := t.add(record)
	t.mu.Unlock()
	close(j.accepted)
	t.Log.Info("job resumed", "job", j.id)
	err := t.reschedule(j, record)
	if t.lost(err) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spawn(func() { t.finish(j, record, err) })
}

func (t *Term) resumeEnded(record *jobstorepb.Job) {
	t.mu.Lock()
	j := t.add(record)
	j.shelve(record) // its attempts can be asked for before it is tidied
	close(j.accepted)
	tidied := record.GetScratchDir() == ""
	if !tidied {
		t.spawn(func() {
			defer t.writes.take()()
			t.retire(j, record)
		})
	}
	t.mu.Unlock()
	if tidied {
		t.archive(j, record)
		t.remember(j)
	}
}

func (t *Term) reschedule(j *job, record *jobstorepb.Job) error {
	var p *jobstorepb.Plan
	var err error
	if record.GetPlanBytes() == 0 {
		p, err = t.prepare(j, record) // its plan was never whole, so no task has run
	} else {
		p, err = t.store.LoadPlan(t.ctx, record)
	}
	if err != nil {
		return err
	}
	committed, failed, err := t.store.LoadOutcomes(t.ctx, record.GetId())
	if err != nil {
		return err
	}
	e := scheduler.JobResumed{Job: j.describe(p)}
	t.mu.Lock()
	for _, o := range failed {
		e.Failed = j.recall(e.Failed, o.GetFinished())
	}
	for _, o := range committed {
		e.Committed, e.MapCounters = j.recall(e.Committed, o.GetFinished()), o.GetMapCounters()
	}
	t.mu.Unlock()
	return t.schedule(j, record, p, len(committed), e)
}

// recall enters an attempt that ended before this term or this membership in the
// journal, and appends it to a list for the scheduler. t.mu must be held.
func (j *job) recall(list []scheduler.Past, f *jobpb.FinishedAttempt) []scheduler.Past {
	a := f.GetAttempt()
	id, err := jobid.ParseAttempt(a.GetId())
	if err != nil || id.Job != j.id {
		return list
	}
	j.journal.Add(a)
	j.journal.KeepLog(a.GetId(), f.GetLog(), a.GetState() == jobpb.AttemptState_ATTEMPT_STATE_FAILED)
	return append(list, scheduler.Past{Attempt: id, Node: a.GetNode(), Locality: a.GetLocality(), Counters: f.GetCounters()})
}

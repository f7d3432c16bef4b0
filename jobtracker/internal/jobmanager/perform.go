package jobmanager

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/jobreport"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// offerSize is the most map outputs in one message.
	offerSize = 4096
	// savedFailures is how many of a job's failed attempts a term saves as they
	// happen, for its successor. The rest are saved when the job ends.
	savedFailures = 50
	// quotedLog is how much of an attempt's log a job's failure quotes.
	quotedLog = 4 << 10
)

// perform carries out an action without blocking. t.mu must be held.
func (t *Term) perform(now time.Time, action scheduler.Action) {
	switch a := action.(type) {
	case scheduler.Launch:
		t.launch(now, a)
	case scheduler.Kill:
		t.workers[a.Node].send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Kill{Kill: a.Attempt.String()}})
	case scheduler.Forget:
		t.workers[a.Node].send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Forget{Forget: string(a.Job)}})
	case scheduler.Offer:
		t.offer(a)
	case scheduler.Commit:
		t.commit(now, a)
	case scheduler.Verdict:
		t.judge(now, a)
	case scheduler.Bar:
		t.Log.Warn("tasktracker barred: tasks that fail there succeed elsewhere", "node", a.Node, "until", a.Until)
	case scheduler.Dismiss:
		t.workers[a.Node].drop(errLeft)
	case scheduler.Report:
		t.jobs[a.Job].announce(a.Status)
	case scheduler.Finish:
		j := t.jobs[a.Job]
		if a.Culprit.Job != "" {
			a.Status.Failure += j.evidence(a.Culprit)
		}
		j.concluded = true
		j.outcome <- a.Status
	}
}

func (t *Term) launch(now time.Time, l scheduler.Launch) {
	j, id := t.jobs[l.Attempt.Job], l.Attempt.String()
	j.journal.Add(&jobpb.Attempt{
		Id: id, Node: l.Node, State: jobpb.AttemptState_ATTEMPT_STATE_RUNNING,
		Speculative: l.Speculative, Locality: l.Locality, StartedMs: now.UnixMilli(),
	})
	spec := &jobpb.TaskSpec{
		AttemptId: id,
		Job:       j.spec,
		User:      j.user,
		Maps:      int32(len(j.maps)),
		OutputDir: j.scratch.AttemptDir(l.Attempt),
		Locality:  l.Locality,
	}
	if l.Attempt.Kind == jobid.Map {
		spec.Split = j.maps[l.Attempt.Index].GetSplit()
	}
	t.workers[l.Node].send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Launch{Launch: spec}})
}

func (t *Term) offer(o scheduler.Offer) {
	for outputs := range slices.Chunk(o.Outputs, offerSize) {
		offer := &jobpb.Offer{AttemptId: o.Attempt.String()}
		for _, out := range outputs {
			offer.Outputs = append(offer.Outputs, &jobpb.MapOutput{AttemptId: out.Attempt.String(), Addr: t.workers[out.Node].GetAddr()})
		}
		t.workers[o.Node].send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Offer{Offer: offer}})
	}
}

// write runs a change to the records of a running job in the background. The job
// ends only after it, so that it leaves no record behind. t.mu must be held.
func (t *Term) write(j *job, change func()) {
	j.writes.Add(1)
	started := t.spawn(func() {
		defer j.writes.Done()
		defer t.writes.take()()
		change()
	})
	if !started {
		j.writes.Done()
	}
}

func (t *Term) commit(now time.Time, c scheduler.Commit) {
	j := t.jobs[c.Attempt.Job]
	attempt := j.journal.Attempt(c.Attempt.String())
	settle(attempt, now, jobpb.AttemptState_ATTEMPT_STATE_SUCCEEDED, "")
	outcome := &jobstorepb.Outcome{Finished: &jobpb.FinishedAttempt{Attempt: attempt, Counters: c.Counters}, MapCounters: c.MapCounters}
	t.write(j, func() {
		switch err := t.store.Commit(t.ctx, j.user, j.scratch, c.Attempt, outcome); {
		case t.lost(err):
		case err != nil:
			t.step(scheduler.CommitEnded{Attempt: c.Attempt, Failure: text(err)})
		default:
			t.step(scheduler.CommitEnded{Attempt: c.Attempt})
		}
	})
}

func settle(a *jobpb.Attempt, now time.Time, state jobpb.AttemptState, reason string) {
	a.State, a.Reason = state, reason
	if a.GetFinishedMs() == 0 {
		a.FinishedMs = now.UnixMilli()
	}
	if state == jobpb.AttemptState_ATTEMPT_STATE_SUCCEEDED {
		a.Progress = 1000
	}
}

func (t *Term) judge(now time.Time, v scheduler.Verdict) {
	j, id := t.jobs[v.Attempt.Job], v.Attempt.String()
	j.journal.Update(id, func(a *jobpb.Attempt) { settle(a, now, v.State, v.Reason) })
	if v.State != jobpb.AttemptState_ATTEMPT_STATE_FAILED {
		return
	}
	t.Log.Info("attempt failed", "attempt", id, "why", v.Reason)
	if !v.Charged || j.failures == savedFailures {
		return
	}
	j.failures++
	outcome := &jobstorepb.Outcome{Finished: &jobpb.FinishedAttempt{Attempt: j.journal.Attempt(id), Log: j.journal.Log(id, 0)}}
	t.write(j, func() {
		if err := t.store.SaveFailure(t.ctx, string(j.id), outcome); !t.lost(err) && err != nil {
			t.Log.Warn("cannot save a failed attempt", "attempt", id, "error", err)
		}
	})
}

// evidence says what an attempt was reading, and what it printed last.
func (j *job) evidence(a jobid.Attempt) (evidence string) {
	if a.Kind == jobid.Map {
		evidence = " (split " + describeSplit(j.maps[a.Index].GetSplit()) + ")"
	}
	log := j.journal.Log(a.String(), 0).GetData()
	if len(log) > quotedLog {
		log = log[len(log)-quotedLog:]
		log = log[bytes.IndexByte(log[:quotedLog/2], '\n')+1:]
	}
	if log = bytes.TrimSpace(log); len(log) > 0 {
		evidence += jobreport.LogEnds + jobreport.Text(string(log))
	}
	return evidence
}

func describeSplit(s *jobpb.Split) string {
	text := fmt.Sprintf("%s:%d+%d", s.GetPath(), s.GetOffset(), s.GetLength())
	if n := len(s.GetMore()); n > 0 {
		text += fmt.Sprintf(" and %d more", n)
	}
	return text
}

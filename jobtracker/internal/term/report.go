package term

import (
	"cmp"
	"time"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/jobtracker/internal/sched"
	"github.com/tusk/tusk/proto/jobpb"
)

// hear passes news of an attempt to its journal and to the scheduler, which
// ignores what a dropped worker still says.
func (t *Term) hear(r *jobpb.AttemptReport) error {
	id, err := jobid.ParseAttempt(r.GetAttemptId())
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.jobs[id.Job]; j != nil && !j.concluded {
		j.note(r.GetAttemptId(), r.GetReport())
	}
	switch news := r.GetReport().GetNews().(type) {
	case *jobpb.TaskReport_Progress:
		t.stepLocked(sched.Progressed{Attempt: id, Done: int(news.Progress)})
	case *jobpb.TaskReport_Fetched:
		t.stepLocked(sched.Fetched{Attempt: id})
	case *jobpb.TaskReport_FetchFailed:
		// A job's binary wrote this ID, so a bad one must not cost the worker.
		if output, err := jobid.ParseAttempt(news.FetchFailed); err == nil {
			t.stepLocked(sched.FetchFailed{Reducer: id, Map: output})
		}
	case *jobpb.TaskReport_Result:
		t.stepLocked(sched.AttemptEnded{Attempt: id, Failure: news.Result.GetFailure(), Counters: news.Result.GetCounters()})
	}
	return nil
}

func (j *job) note(id string, report *jobpb.TaskReport) {
	running := false
	j.journal.Update(id, func(a *jobpb.Attempt) {
		if running = a.GetState() == jobpb.AttemptState_ATTEMPT_STATE_RUNNING; !running {
			return
		}
		a.Progress, a.Status = max(a.GetProgress(), report.GetProgress()), cmp.Or(report.GetStatus(), a.GetStatus())
		if report.GetFetched() != nil {
			a.FetchedMs = time.Now().UnixMilli()
		}
		if list := report.GetResult().GetCounters(); list != nil {
			counters := counter.Set{}
			counters.Add(list)
			a.InputRecords, a.InputBytes = counters[counter.ReduceInputRecords], counters[counter.ShuffleBytes]
		}
	})
	if result := report.GetResult(); result != nil {
		j.journal.KeepLog(id, result.GetLog(), running && result.GetFailure() != "")
	}
}

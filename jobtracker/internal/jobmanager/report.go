package jobmanager

import (
	"cmp"
	"time"

	"github.com/tusk/tusk/internal/mapred/counters"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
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
		t.stepLocked(scheduler.Progressed{Attempt: id, Done: int(news.Progress)})
	case *jobpb.TaskReport_Fetched:
		t.stepLocked(scheduler.Fetched{Attempt: id})
	case *jobpb.TaskReport_FetchFailed:
		// A job's binary wrote this ID, so a bad one must not cost the worker.
		if output, err := jobid.ParseAttempt(news.FetchFailed); err == nil {
			t.stepLocked(scheduler.FetchFailed{Reducer: id, Map: output})
		}
	case *jobpb.TaskReport_Result:
		t.stepLocked(scheduler.AttemptEnded{Attempt: id, Failure: news.Result.GetFailure(), Counters: news.Result.GetCounters()})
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
			totals := counters.Set{}
			totals.Add(list)
			a.InputRecords, a.InputBytes = totals[counters.ReduceInputRecords], totals[counters.ShuffleBytes]
		}
	})
	if result := report.GetResult(); result != nil {
		j.journal.KeepLog(id, result.GetLog(), running && result.GetFailure() != "")
	}
}

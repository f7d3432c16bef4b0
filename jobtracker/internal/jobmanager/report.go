package jobmanager

import (
	"cmp"
	"time"

	"github.com/tusk/tusk/internal/mapred/counters"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
	"github.com/tusk/tusk/proto/jobpb"
)

// handleReport passes an attempt's status update to the job's history and to the scheduler. The scheduler ignores
// updates that still arrive from a worker that has been dropped.
func (m *Manager) handleReport(r *jobpb.AttemptReport) error {
	id, err := jobid.ParseAttempt(r.GetAttemptId())
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if j := m.jobs[id.Job]; j != nil && !j.concluded {
		j.recordReport(r.GetAttemptId(), r.GetReport())
	}
	switch update := r.GetReport().GetNews().(type) {
	case *jobpb.TaskReport_Progress:
		m.stepLocked(scheduler.Progressed{Attempt: id, Done: int(update.Progress)})
	case *jobpb.TaskReport_Fetched:
		m.stepLocked(scheduler.Fetched{Attempt: id})
	case *jobpb.TaskReport_FetchFailed:
		// The ID of the map whose fetch failed comes from the job's own binary, so it may be
		// malformed. A malformed ID is ignored, because returning an error would disconnect the
		// whole tasktracker.
		if output, err := jobid.ParseAttempt(update.FetchFailed); err == nil {
			m.stepLocked(scheduler.FetchFailed{Reducer: id, Map: output})
		}
	case *jobpb.TaskReport_CommitPending:
		m.stepLocked(scheduler.CommitPending{Attempt: id})
	case *jobpb.TaskReport_Result:
		result := update.Result
		m.stepLocked(scheduler.AttemptEnded{
			Attempt: id, Failure: result.GetFailure(), Counters: result.GetCounters(), SideFiles: result.GetSideFiles(),
		})
	}
	return nil
}

func (j *job) recordReport(id string, report *jobpb.TaskReport) {
	running := false
	j.history.Update(id, func(a *jobpb.Attempt) {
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
		j.history.KeepLog(id, result.GetLog(), running && result.GetFailure() != "")
	}
}

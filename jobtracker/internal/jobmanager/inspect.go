package jobmanager

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/builtin"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/jobtracker/internal/history"
	"github.com/tusk/tusk/proto/jobpb"
)

// logTimeout is how long a tasktracker gets to send part of a log.
const logTimeout = 2 * time.Second

// find returns a job.
func (t *Term) find(id jobid.Job) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.jobs[id]; j != nil {
		return j, nil
	}
	return nil, errcode.NotFound.Errorf(`there is no job %s; "mrjob list" shows those that run and the last %d that ended`, id, t.KeepJobs)
}

// summary describes a job that has a status. t.mu must be held.
func (j *job) summary(status *jobpb.JobStatus) *jobpb.JobSummary {
	return &jobpb.JobSummary{
		Id:          string(j.id),
		Name:        cmp.Or(j.settings.Title, j.spec.GetName()),
		User:        j.user,
		Priority:    j.settings.Priority.String(),
		SubmittedMs: j.submittedMs,
		FinishedMs:  j.finishedMs,
		Status:      status,
	}
}

// brief returns a status without its counters and failure.
func brief(s *jobpb.JobStatus) *jobpb.JobStatus {
	return &jobpb.JobStatus{
		State: s.GetState(), Waiting: s.GetWaiting(),
		MapPercent: s.GetMapPercent(), ReducePercent: s.GetReducePercent(), Maps: s.GetMaps(), Reduces: s.GetReduces(),
	}
}

// List describes the jobs that have been accepted, newest first. What it returns
// must not be modified, and nor must what Describe does.
func (t *Term) List() (jobs []*jobpb.JobSummary) {
	t.mu.Lock()
	running := t.sched.Statuses()
	for _, j := range t.jobs {
		select {
		case <-j.accepted:
			jobs = append(jobs, j.summary(cmp.Or(running[j.id], brief(j.status))))
		default:
		}
	}
	t.mu.Unlock()
	slices.SortFunc(jobs, func(a, b *jobpb.JobSummary) int {
		return cmp.Or(cmp.Compare(b.GetSubmittedMs(), a.GetSubmittedMs()), cmp.Compare(b.GetId(), a.GetId()))
	})
	return jobs
}

// Describe describes one job.
func (t *Term) Describe(id jobid.Job) (*jobpb.DescribeJobResponse, error) {
	j, err := t.find(id)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return &jobpb.DescribeJobResponse{Job: j.summary(cmp.Or(t.sched.Status(id), j.status)), Spec: j.spec}, nil
}

// Attempts returns a page of a job's attempts.
func (t *Term) Attempts(ctx context.Context, id jobid.Job, skip int) (*jobpb.ListAttemptsResponse, error) {
	j, err := t.find(id)
	if err != nil {
		return nil, err
	}
	resp := &jobpb.ListAttemptsResponse{Epoch: t.store.Epoch}
	return resp, t.withJournal(ctx, j, func(attempts *history.Journal) { resp.Attempts = attempts.Page(skip) })
}

// AllAttempts returns every attempt of a job. They must not be modified.
func (t *Term) AllAttempts(ctx context.Context, id jobid.Job) (all []*jobpb.Attempt, _ error) {
	j, err := t.find(id)
	if err != nil {
		return nil, err
	}
	err = t.withJournal(ctx, j, func(attempts *history.Journal) { all = attempts.All() })
	return all, err
}

// A Tasktracker describes one that has joined.
type Tasktracker struct {
	Name, Rack     string
	Addr, HTTPAddr string
	Slots, Busy    int
	Barred         bool // it gets no tasks for a while, after repeated failures
	Heard          time.Time
}

// Tasktrackers describes the tasktrackers, in no order.
func (t *Term) Tasktrackers() (trackers []Tasktracker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, w := range t.workers {
		busy, barred := t.sched.Load(name)
		trackers = append(trackers, Tasktracker{name, w.GetRack(), w.GetAddr(), w.GetHttpAddr(), int(w.GetSlots()), busy, barred, time.UnixMilli(w.heardMs.Load())})
	}
	return trackers
}

// BuiltInVersion returns the version of the built-in jobs, or "" unless the jobtracker and all tasktrackers agree on
// it. The jobtracker's own version stands for the tasktrackers that have yet to join.
func (t *Term) BuiltInVersion() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.workers {
		if w.GetBuiltInVersion() != builtin.Version() {
			return ""
		}
	}
	return builtin.Version()
}

// ReadLog returns part of an attempt's log. Its tasktracker has more of it than
// the journal, but only while the job runs.
func (t *Term) ReadLog(ctx context.Context, id jobid.Attempt, offset int64) (*jobpb.ReadLogResponse, error) {
	j, err := t.find(id.Job)
	if err != nil {
		return nil, err
	}
	var attempt *jobpb.Attempt
	var holder *worker
	resp := &jobpb.ReadLogResponse{}
	err = t.withJournal(ctx, j, func(attempts *history.Journal) {
		attempt, resp.Chunk = attempts.Attempt(id.String()), attempts.Log(id.String(), offset)
		if !j.concluded {
			holder = t.workers[attempt.GetNode()]
		}
	})
	if err != nil {
		return nil, err
	}
	if attempt == nil {
		return nil, errcode.NotFound.Errorf(`there is no attempt %s; "mrjob status %s" lists them`, id, id.Job)
	}
	resp.Ended = attempt.GetState() != jobpb.AttemptState_ATTEMPT_STATE_RUNNING
	if holder != nil {
		resp.Chunk = cmp.Or(t.readLocalLog(ctx, holder, id, offset), resp.Chunk)
	}
	return resp, nil
}

// readLocalLog returns nil if the tasktracker has nothing to give, for any reason.
func (t *Term) readLocalLog(ctx context.Context, w *worker, id jobid.Attempt, offset int64) *jobpb.LogChunk {
	conn, err := t.Pool.Get(w.GetAddr())
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	resp, _ := jobpb.NewWorkerServiceClient(conn).ReadLocalLog(ctx, &jobpb.ReadLocalLogRequest{AttemptId: id.String(), Offset: offset})
	return resp.GetChunk()
}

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

// find returns a job that is running or still in the job history, or a NotFound error.
func (m *Manager) find(id jobid.Job) (*job, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if j := m.jobs[id]; j != nil {
		return j, nil
	}
	const format = `there is no job %s; "mrjob list" shows those that run and the last %d that ended`
	return nil, errcode.NotFound.Errorf(format, id, m.KeepJobs)
}

// summary returns the job's entry for a job list, with the given status. Manager.mu must be held.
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

// List describes the jobs that have been accepted, newest first. The caller must not modify the result.
func (m *Manager) List() (jobs []*jobpb.JobSummary) {
	m.mu.Lock()
	running := m.sched.Statuses()
	for _, j := range m.jobs {
		select {
		case <-j.accepted:
			jobs = append(jobs, j.summary(brief(cmp.Or(j.visibleStatus(running[j.id]), j.status))))
		default:
		}
	}
	m.mu.Unlock()
	slices.SortFunc(jobs, func(a, b *jobpb.JobSummary) int {
		return cmp.Or(cmp.Compare(b.GetSubmittedMs(), a.GetSubmittedMs()), cmp.Compare(b.GetId(), a.GetId()))
	})
	return jobs
}

// Describe returns a job's status, counters and specification. The caller must not modify the result.
func (m *Manager) Describe(id jobid.Job) (*jobpb.DescribeJobResponse, error) {
	j, err := m.find(id)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	status := cmp.Or(j.visibleStatus(m.sched.Status(id)), j.status)
	return &jobpb.DescribeJobResponse{Job: j.summary(status), Spec: j.spec}, nil
}

// Attempts returns a page of a job's attempts.
func (m *Manager) Attempts(ctx context.Context, id jobid.Job, skip int) (*jobpb.ListAttemptsResponse, error) {
	j, err := m.find(id)
	if err != nil {
		return nil, err
	}
	resp := &jobpb.ListAttemptsResponse{Epoch: m.store.Epoch}
	return resp, m.withHistory(ctx, j, func(attempts *history.Recorder) { resp.Attempts = attempts.Page(skip) })
}

// AllAttempts returns every attempt of a job. They must not be modified.
func (m *Manager) AllAttempts(ctx context.Context, id jobid.Job) (all []*jobpb.Attempt, _ error) {
	j, err := m.find(id)
	if err != nil {
		return nil, err
	}
	err = m.withHistory(ctx, j, func(attempts *history.Recorder) { all = attempts.All() })
	return all, err
}

// A Tasktracker describes a connected tasktracker.
type Tasktracker struct {
	Name, Rack     string
	Addr, HTTPAddr string
	Slots, Busy    int
	Excluded       bool // the node gets no tasks for a while, after repeated failures
	LastContact    time.Time
	Confinement    *jobpb.Confinement
	JavaRelease    int // 0 if the tasktracker has no Java
}

// Tasktrackers describes the tasktrackers, in no order.
func (m *Manager) Tasktrackers() (trackers []Tasktracker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, w := range m.workers {
		busy, excluded := m.sched.Load(name)
		trackers = append(trackers, Tasktracker{
			Name: name, Rack: w.GetRack(), Addr: w.GetAddr(), HTTPAddr: w.GetHttpAddr(),
			Slots: int(w.GetSlots()), Busy: busy, Excluded: excluded, LastContact: time.UnixMilli(w.lastContactMs.Load()),
			Confinement: w.confinement(), JavaRelease: int(w.GetJavaRelease()),
		})
	}
	return trackers
}

// BuiltInVersion returns the version of the built-in jobs, or "" unless the jobtracker and all tasktrackers agree on
// it. The jobtracker's own version stands for the tasktrackers that have yet to join.
func (m *Manager) BuiltInVersion() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.workers {
		if w.GetBuiltInVersion() != builtin.Version() {
			return ""
		}
	}
	return builtin.Version()
}

// ReadLog returns part of an attempt's log. While the job runs it asks the attempt's tasktracker, which keeps more
// of the log. Otherwise it returns the tail that is in the job's history.
func (m *Manager) ReadLog(ctx context.Context, id jobid.Attempt, offset int64) (*jobpb.ReadLogResponse, error) {
	j, err := m.find(id.Job)
	if err != nil {
		return nil, err
	}
	var attempt *jobpb.Attempt
	var holder *worker
	resp := &jobpb.ReadLogResponse{}
	err = m.withHistory(ctx, j, func(attempts *history.Recorder) {
		attempt, resp.Chunk = attempts.Attempt(id.String()), attempts.Log(id.String(), offset)
		if !j.concluded {
			holder = m.workers[attempt.GetNode()]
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
		resp.Chunk = cmp.Or(m.readLocalLog(ctx, holder, id, offset), resp.Chunk)
	}
	return resp, nil
}

// readLocalLog asks a tasktracker for part of an attempt's log. It returns nil on any failure.
func (m *Manager) readLocalLog(ctx context.Context, w *worker, id jobid.Attempt, offset int64) *jobpb.LogChunk {
	conn, err := m.Pool.Get(w.GetAddr())
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	req := &jobpb.ReadLocalLogRequest{AttemptId: id.String(), Offset: offset}
	resp, _ := jobpb.NewWorkerServiceClient(conn).ReadLocalLog(ctx, req)
	return resp.GetChunk()
}

package jobmanager

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/jobtracker/internal/history"
	"github.com/tusk/tusk/jobtracker/internal/jobstore"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
	"github.com/tusk/tusk/proto/jobpb"
)

// A job is driven by one goroutine, which alone touches its record.
type job struct {
	id          jobid.Job
	submission  string
	user        string
	spec        *jobpb.JobSpec
	settings    jobconf.Settings
	submittedMs int64
	driverDirs  []string // the names of those that the job uses

	accepted chan struct{} // closed once the job is durable, or refusal is set
	refusal  error
	outcome  chan *jobpb.JobStatus // the scheduler's last word
	writes   sync.WaitGroup

	// Guarded by Term.mu.
	scratch      jobstore.Scratch
	maps         []*jobstorepb.PlannedMap
	tasks        int              // 0 until it is planned
	journal      *history.Journal // nil while it is only in the store
	failures     int
	killed       bool
	concluded    bool // the journal changes no more
	status       *jobpb.JobStatus
	changed      chan struct{} // closed, and replaced, with each new status
	finishedMs   int64
	historyBytes int64
}

func (j *job) announce(status *jobpb.JobStatus) {
	close(j.changed)
	j.status, j.changed = status, make(chan struct{})
}

// add makes a job known, as running. t.mu must be held.
func (t *Term) add(record *jobstorepb.Job) *job {
	settings, _ := jobconf.Parse(record.GetSpec().GetConfig()) // planning refuses a bad one
	j := &job{
		id:          jobid.Job(record.GetId()),
		submission:  record.GetSubmissionId(),
		user:        record.GetUser(),
		spec:        record.GetSpec(),
		settings:    settings,
		submittedMs: record.GetSubmittedMs(),
		driverDirs:  driverDirsOf(record.GetSpec()),
		accepted:    make(chan struct{}),
		outcome:     make(chan *jobpb.JobStatus, 1),
		journal:     history.New(&jobstorepb.History{}),
		status:      &jobpb.JobStatus{State: jobpb.JobState_JOB_STATE_RUNNING},
		changed:     make(chan struct{}),
	}
	t.jobs[j.id], t.bySubmission[j.submission] = j, j
	return j
}

// remove is the inverse of add.
func (t *Term) remove(j *job) {
	delete(t.jobs, j.id)
	delete(t.bySubmission, j.submission)
}

// start takes a new job from submission to its end.
func (t *Term) start(j *job, record *jobstorepb.Job) {
	p, err := t.prepare(j, record)
	if t.lost(err) {
		return
	}
	if j.refusal = err; err != nil {
		t.mu.Lock()
		t.remove(j)
		j.announce(failure(err))
		t.mu.Unlock()
		close(j.accepted)
		return
	}
	close(j.accepted)
	t.Log.Info("job submitted", "job", j.id, "name", j.spec.GetName(), "user", j.user, "maps", len(p.GetMaps()), "reducers", j.settings.Reducers)
	t.finish(j, record, t.schedule(j, record, p, 0, scheduler.JobAdded{Job: j.describe(p)}))
}

// schedule hands a job that has so many committed tasks to the scheduler.
func (t *Term) schedule(j *job, record *jobstorepb.Job, p *jobstorepb.Plan, committed int, added scheduler.Event) error {
	if err := t.store.MakeScratch(t.ctx, record, committed); err != nil {
		return fmt.Errorf("output %s cannot be written: %w", j.spec.GetOutput(), err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	j.scratch, j.maps = jobstore.Scratch(record.GetScratchDir()), p.GetMaps()
	j.tasks = len(j.maps) + j.settings.Reducers
	t.stepLocked(added)
	if j.killed {
		t.stepLocked(scheduler.JobKilled{Job: j.id})
	}
	return nil
}

// finish sees a job to its end. Unless err is set, the scheduler has it.
func (t *Term) finish(j *job, record *jobstorepb.Job, err error) {
	switch {
	case t.lost(err):
	case err != nil:
		t.conclude(j, record, failure(err))
	default:
		select {
		case status := <-j.outcome:
			t.conclude(j, record, status)
		case <-t.ctx.Done():
		}
	}
}

// conclude records how a job ended, publishing its output if it succeeded.
func (t *Term) conclude(j *job, record *jobstorepb.Job, status *jobpb.JobStatus) {
	j.writes.Wait()
	defer t.writes.take()()
	now := time.Now()
	t.mu.Lock()
	j.concluded = true
	history := j.journal.History()
	for _, a := range history.GetAttempts() {
		if a.GetState() == jobpb.AttemptState_ATTEMPT_STATE_RUNNING { // it was being committed
			j.journal.Update(a.GetId(), func(a *jobpb.Attempt) { settle(a, now, jobpb.AttemptState_ATTEMPT_STATE_KILLED, "its job ended") })
		}
	}
	t.mu.Unlock()

	record.Status, record.FinishedMs = status, now.UnixMilli()
	if err := t.store.SaveHistory(t.ctx, record, history); t.lost(err) {
		return
	} else if err != nil {
		t.Log.Warn("cannot save a job's history", "job", j.id, "error", err)
	}
	if status.GetState() == jobpb.JobState_JOB_STATE_SUCCEEDED {
		err := t.store.Publish(t.ctx, record)
		if t.lost(err) {
			return
		}
		if err != nil {
			status.State = jobpb.JobState_JOB_STATE_FAILED
			status.Failure = text(fmt.Errorf("output %s cannot be published: %w", j.spec.GetOutput(), err))
		}
	}
	if status.GetState() != jobpb.JobState_JOB_STATE_SUCCEEDED {
		if err := t.store.Save(t.ctx, record); err != nil {
			t.end(err)
			return
		}
	}
	t.Log.Info("job ended", "job", j.id, "state", status.GetState(), "failure", status.GetFailure())
	t.retire(j, record)
}

func failure(err error) *jobpb.JobStatus {
	return &jobpb.JobStatus{State: jobpb.JobState_JOB_STATE_FAILED, Failure: text(err)}
}

// text returns an error's message in a form that protobuf accepts.
func text(err error) string { return strings.ToValidUTF8(err.Error(), "?") }

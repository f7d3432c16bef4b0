package term

import (
	"fmt"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/jobtracker/internal/plan"
	"github.com/tusk/tusk/jobtracker/internal/sched"
	"github.com/tusk/tusk/jobtracker/internal/store"
	"github.com/tusk/tusk/proto/jobpb"
)

// keptJobs is how many jobs are remembered after they end.
const keptJobs = 1000

// A job is driven by one goroutine, which alone touches its record.
type job struct {
	id         jobid.Job
	submission string
	user       string
	spec       *jobpb.JobSpec

	accepted chan struct{} // closed once the job is durable, or refusal is set
	refusal  error
	outcome  chan *jobpb.JobStatus // the scheduler's last word
	scratch  store.Scratch         // fixed before the scheduler hears of the job

	// Guarded by Term.mu.
	splits  []plan.Split
	killed  bool
	status  *jobpb.JobStatus
	changed chan struct{} // closed, and replaced, with each new status
}

func (j *job) announce(status *jobpb.JobStatus) {
	close(j.changed)
	j.status, j.changed = status, make(chan struct{})
}

func (j *job) taskSpec(a jobid.Attempt) *jobpb.TaskSpec {
	spec := &jobpb.TaskSpec{
		AttemptId: a.String(),
		Job:       j.spec,
		User:      j.user,
		Maps:      int32(len(j.splits)),
		OutputDir: j.scratch.AttemptDir(a),
	}
	if a.Kind == jobid.Map {
		spec.Split = j.splits[a.Index].Split
	}
	return spec
}

// add makes a job known, as running. t.mu must be held.
func (t *Term) add(record *jobpb.JobRecord) *job {
	j := &job{
		id:         jobid.Job(record.GetId()),
		submission: record.GetSubmissionId(),
		user:       record.GetUser(),
		spec:       record.GetSpec(),
		accepted:   make(chan struct{}),
		outcome:    make(chan *jobpb.JobStatus, 1),
		status:     &jobpb.JobStatus{State: jobpb.JobState_JOB_STATE_RUNNING},
		changed:    make(chan struct{}),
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
func (t *Term) start(j *job, record *jobpb.JobRecord) {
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
	t.log.Info("job submitted", "job", j.id, "name", j.spec.GetName(), "user", j.user, "maps", len(p.Splits), "reducers", p.Settings.Reducers)
	t.conclude(j, record, t.execute(j, record, p))
}

// resume takes up a job that an earlier term recorded. t.mu must be held.
func (t *Term) resume(record *jobpb.JobRecord) {
	j := t.add(record)
	close(j.accepted)
	switch {
	case record.GetStatus().GetState() == jobpb.JobState_JOB_STATE_RUNNING:
		t.spawn(func() { t.restart(j, record) })
	case record.GetScratchDir() != "":
		t.spawn(func() { t.retire(j, record) })
	default:
		j.announce(record.GetStatus())
		t.retired = append(t.retired, j)
	}
}

func (t *Term) restart(j *job, record *jobpb.JobRecord) {
	t.log.Info("job starts again", "job", j.id)
	var p *plan.Plan
	err := t.store.RemoveScratch(t.ctx, record)
	if err == nil {
		p, err = t.prepare(j, record)
	}
	switch {
	case t.lost(err):
	case err != nil:
		t.conclude(j, record, failure(err))
	default:
		t.conclude(j, record, t.execute(j, record, p))
	}
}

// prepare plans a job and saves its record.
func (t *Term) prepare(j *job, record *jobpb.JobRecord) (*plan.Plan, error) {
	p, err := plan.Make(t.ctx, t.store.Files.As(j.user), j.spec)
	if err != nil {
		return nil, err
	}
	j.scratch = t.store.ScratchIn(p.Nearest, j.id)
	record.ScratchDir = string(j.scratch)
	return p, t.store.Save(t.ctx, record)
}

// execute runs a job's tasks. It returns nil if the term ends first.
func (t *Term) execute(j *job, record *jobpb.JobRecord, p *plan.Plan) *jobpb.JobStatus {
	if err := t.store.MakeScratch(t.ctx, record); t.lost(err) {
		return nil
	} else if err != nil {
		return failure(fmt.Errorf("output %s cannot be written: %w", j.spec.GetOutput(), err))
	}
	added := sched.JobAdded{
		Job:            j.id,
		Maps:           make([][]sched.Location, len(p.Splits)),
		Reducers:       p.Settings.Reducers,
		MapAttempts:    p.Settings.Maps.Attempts,
		ReduceAttempts: p.Settings.Reduces.Attempts,
	}
	for i, split := range p.Splits {
		for _, r := range split.Replicas {
			added.Maps[i] = append(added.Maps[i], sched.Location{Node: r.Node, Rack: r.Rack})
		}
	}
	t.mu.Lock()
	j.splits = p.Splits
	t.stepLocked(added)
	if j.killed {
		t.stepLocked(sched.JobKilled{Job: j.id})
	}
	t.mu.Unlock()

	select {
	case status := <-j.outcome:
		return status
	case <-t.ctx.Done():
		return nil
	}
}

// conclude records how a job ended, publishing its output if it succeeded.
func (t *Term) conclude(j *job, record *jobpb.JobRecord, status *jobpb.JobStatus) {
	if status == nil {
		return
	}
	record.Status, record.FinishedMs = status, time.Now().UnixMilli()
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
	t.log.Info("job ended", "job", j.id, "state", status.GetState(), "failure", status.GetFailure())
	t.retire(j, record)
}

// retire clears up after a job. Watchers hear of its end only once the
// temporary folder is gone.
func (t *Term) retire(j *job, record *jobpb.JobRecord) {
	err := t.store.RemoveScratch(t.ctx, record)
	if t.lost(err) {
		return
	}
	if err != nil {
		t.log.Warn("cannot remove a job's temporary folder", "job", j.id, "error", err)
	}
	t.mu.Lock()
	j.splits = nil
	j.announce(record.GetStatus())
	t.mu.Unlock()

	err = t.store.Tidy(t.ctx, record)
	if oldest := t.remember(j); oldest != nil && err == nil {
		err = t.store.Delete(t.ctx, oldest.id)
	}
	if err != nil && !t.lost(err) {
		t.log.Warn("cannot tidy a job's records", "job", j.id, "error", err)
	}
}

// remember adds j to the jobs that have ended, and returns any that it displaces.
func (t *Term) remember(j *job) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired = append(t.retired, j); len(t.retired) <= keptJobs {
		return nil
	}
	oldest := t.retired[0]
	t.retired = t.retired[1:]
	t.remove(oldest)
	return oldest
}

func failure(err error) *jobpb.JobStatus {
	return &jobpb.JobStatus{State: jobpb.JobState_JOB_STATE_FAILED, Failure: text(err)}
}

// text returns an error's message in a form that protobuf accepts.
func text(err error) string { return strings.ToValidUTF8(err.Error(), "?") }

package jobmanager

import (
	"context"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	maxSubmissionID = 128
	maxRunningJobs  = 1000
)

// Submit starts a job for user, and returns once it is durable. A submission
// that has been seen before gets the job that it made then.
func (t *Term) Submit(ctx context.Context, user string, req *jobpb.SubmitJobRequest) (jobid.Job, error) {
	if id := req.GetSubmissionId(); user == "" || id == "" || len(id) > maxSubmissionID || len(req.GetSpec().GetInputs()) == 0 {
		return "", errcode.Invalid.Errorf("a submission needs a user, an input and an ID of up to %d bytes", maxSubmissionID)
	}
	if err := jobclient.CheckSize(req.GetSpec()); err != nil {
		return "", err
	}
	j, err := t.admit(user, req)
	if err != nil {
		return "", err
	}
	if err := t.await(ctx, j.accepted); err != nil {
		return "", err
	}
	return j.id, j.refusal
}

func (t *Term) admit(user string, req *jobpb.SubmitJobRequest) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.bySubmission[req.GetSubmissionId()]; j != nil {
		return j, nil
	}
	if len(t.jobs)-len(t.retired) >= maxRunningJobs {
		return nil, errcode.Limit.Errorf("the cluster already has %d jobs running; submit again when one has ended", maxRunningJobs)
	}
	t.submitted++
	record := &jobstorepb.Job{
		Id:           string(jobid.NewJob(t.began, t.store.Epoch, t.submitted)),
		SubmissionId: req.GetSubmissionId(),
		User:         user,
		Spec:         req.GetSpec(),
		Status:       &jobpb.JobStatus{State: jobpb.JobState_JOB_STATE_RUNNING},
		SubmittedMs:  time.Now().UnixMilli(),
	}
	j := t.add(record)
	t.spawn(func() { t.start(j, record) })
	return j, nil
}

// Watch calls send with a job's status, and again after each change until the
// job has ended. A slow caller misses some, but never the last.
func (t *Term) Watch(ctx context.Context, id jobid.Job, send func(*jobpb.JobStatus) error) error {
	j, err := t.find(id)
	for err == nil {
		t.mu.Lock()
		status, changed := j.status, j.changed
		t.mu.Unlock()
		if err := send(status); err != nil || status.GetState() != jobpb.JobState_JOB_STATE_RUNNING {
			return err
		}
		err = t.await(ctx, changed)
	}
	return err
}

// Kill stops a job, and returns once its end is durable: an earlier return
// would let the next term run it again.
func (t *Term) Kill(ctx context.Context, id jobid.Job) error {
	j, err := t.find(id)
	if err != nil {
		return err
	}
	t.mu.Lock()
	j.killed = true
	t.stepLocked(scheduler.JobKilled{Job: id})
	t.mu.Unlock()
	return t.Watch(ctx, id, func(*jobpb.JobStatus) error { return nil })
}

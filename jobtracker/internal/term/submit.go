package term

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/jobtracker/internal/sched"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	maxSpecBytes    = 128 << 10
	maxSubmissionID = 128
	maxRunningJobs  = 1000
)

// Submit starts a job for user, and returns once it is durable. A submission
// that has been seen before gets the job that it made then.
func (t *Term) Submit(ctx context.Context, user string, req *jobpb.SubmitJobRequest) (jobid.Job, error) {
	switch id, size := req.GetSubmissionId(), proto.Size(req.GetSpec()); {
	case user == "" || id == "" || len(id) > maxSubmissionID || len(req.GetSpec().GetInputs()) == 0:
		return "", fault.Invalid.Errorf("a submission needs a user, an input and an ID of up to %d bytes", maxSubmissionID)
	case size > maxSpecBytes:
		return "", fault.Limit.Errorf("the job's paths and settings take %d bytes, and the limit is %d; name a folder or a glob in place of many files", size, maxSpecBytes)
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
		return nil, fault.Limit.Errorf("the cluster already has %d jobs running; submit again when one has ended", maxRunningJobs)
	}
	t.submitted++
	record := &jobpb.JobRecord{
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

// await waits for done to close.
func (t *Term) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-t.ctx.Done():
		return errEnded
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// find returns a job. t.mu must be held.
func (t *Term) find(id jobid.Job) (*job, error) {
	if j := t.jobs[id]; j != nil {
		return j, nil
	}
	return nil, fault.NotFound.Errorf("there is no job %s; only the last %d that ended are kept", id, keptJobs)
}

// Watch calls send with a job's status, and again after each change until the
// job has ended. A slow caller misses some, but never the last.
func (t *Term) Watch(ctx context.Context, id jobid.Job, send func(*jobpb.JobStatus) error) error {
	t.mu.Lock()
	j, err := t.find(id)
	t.mu.Unlock()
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
	t.mu.Lock()
	j, err := t.find(id)
	if err == nil {
		j.killed = true
		t.stepLocked(sched.JobKilled{Job: id})
	}
	t.mu.Unlock()
	if err != nil {
		return err
	}
	return t.Watch(ctx, id, func(*jobpb.JobStatus) error { return nil })
}

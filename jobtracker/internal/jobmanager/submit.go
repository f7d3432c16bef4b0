package jobmanager

import (
	"context"
	"crypto/hmac"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	maxSubmissionID = 128
	maxRunningJobs  = 1000
)

// Submit starts a job for user, and returns once the job is durable. A retry with the same submission ID returns
// the job that the first call created.
func (m *Manager) Submit(ctx context.Context, user auth.User, req *jobpb.SubmitJobRequest) (jobid.Job, error) {
	id := req.GetSubmissionId()
	hasInput := len(req.GetSpec().GetInputs()) > 0 || req.GetSpec().GetJava() != nil
	if user.Name == "" || id == "" || len(id) > maxSubmissionID || !hasInput {
		return "", errcode.Invalid.Errorf("a submission needs a user, an input and an ID of up to %d bytes", maxSubmissionID)
	}
	if err := jobclient.CheckSize(req.GetSpec()); err != nil {
		return "", err
	}
	if user.Serial == "" {
		var err error
		if user.Serial, err = m.serialOf(ctx, user.Name); err != nil {
			return "", err
		}
	}
	if job := req.GetJobId(); job != "" && !hmac.Equal([]byte(id), []byte(m.submissionID(user.Name, job))) {
		return "", errcode.Invalid.Errorf("the job ID %.40q was not issued to %s", job, user.Name)
	}
	j, err := m.admit(user, req)
	if err != nil {
		return "", err
	}
	if err := m.await(ctx, j.accepted); err != nil {
		return "", err
	}
	return j.id, j.rejection
}

// NewID issues the ID of a job that user is about to submit. Nothing is stored: the submission ID in the response is a
// signature of the user and the job ID, which any later jobtracker can verify too.
func (m *Manager) NewID(user string) *jobpb.NewJobIDResponse {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := m.nextID()
	return &jobpb.NewJobIDResponse{JobId: id, SubmissionId: m.submissionID(user, id)}
}

func (m *Manager) submissionID(user, job string) string {
	return hex.EncodeToString(m.Secret.Sign("job ID", fmt.Appendf(nil, "%q %q", user, job)))
}

// nextID returns a job ID that has never been used. m.mu must be held.
func (m *Manager) nextID() string {
	m.submitted++
	return string(jobid.NewJob(m.began, m.store.Epoch, m.submitted))
}

func (m *Manager) admit(user auth.User, req *jobpb.SubmitJobRequest) (*job, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if j := m.bySubmission[req.GetSubmissionId()]; j != nil {
		if j.user != user.Name {
			return nil, errcode.Exists.Errorf("another user's job has this submission ID; submit with a random one")
		}
		return j, nil
	}
	if len(m.jobs)-len(m.retired) >= maxRunningJobs {
		const format = "the cluster already has %d jobs running; submit again when one has ended"
		return nil, errcode.Limit.Errorf(format, maxRunningJobs)
	}
	id := req.GetJobId()
	if id == "" {
		id = m.nextID()
	}
	record := &jobstorepb.Job{
		Id:           id,
		SubmissionId: req.GetSubmissionId(),
		User:         user.Name,
		Spec:         req.GetSpec(),
		Status:       &jobpb.JobStatus{State: jobpb.JobState_JOB_STATE_RUNNING},
		SubmittedMs:  time.Now().UnixMilli(),

		CredentialSerial: user.Serial,
	}
	j := m.add(record)
	m.spawn(func() { m.start(j, record) })
	return j, nil
}

// Watch calls send with a job's status, and again after each change until the job has ended. A slow caller may miss
// intermediate statuses, but always gets the final one.
func (m *Manager) Watch(ctx context.Context, id jobid.Job, send func(*jobpb.JobStatus) error) error {
	j, err := m.find(id)
	for err == nil {
		m.mu.Lock()
		status, changed := j.status, j.changed
		m.mu.Unlock()
		if err := send(status); err != nil || status.GetState() != jobpb.JobState_JOB_STATE_RUNNING {
			return err
		}
		err = m.await(ctx, changed)
	}
	return err
}

// Kill stops a job, and returns once the job's final status is durable. If Kill returned sooner, a failover could
// resume a job that the caller believes to be dead.
func (m *Manager) Kill(ctx context.Context, id jobid.Job) error {
	j, err := m.find(id)
	if err != nil {
		return err
	}
	m.kill("", j)
	return m.Watch(ctx, id, func(*jobpb.JobStatus) error { return nil })
}

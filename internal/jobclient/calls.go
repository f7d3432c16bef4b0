package jobclient

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/tusk/tusk/internal/retry"
	"github.com/tusk/tusk/proto/jobpb"
)

// submitGrace lets a submission that is under way finish after its context ends,
// so that the caller learns of the job and can kill it.
const submitGrace = 2 * time.Second

// Submit starts one job, however often it has to ask, and returns its ID. After
// an Unavailable error, or the end of ctx, there may or may not be a job.
func (c *Client) Submit(ctx context.Context, spec *jobpb.JobSpec) (id string, err error) {
	req := &jobpb.SubmitJobRequest{SubmissionId: rand.Text(), Spec: spec}
	err = c.call(ctx, askPatience, func(ctx context.Context, jobs jobpb.JobServiceClient, _ func()) error {
		lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() {
			_ = retry.Sleep(lenient, submitGrace)
			cancel()
		})()
		resp, err := jobs.SubmitJob(lenient, req)
		id = resp.GetJobId()
		return err
	})
	return id, err
}

// Watch calls see with a job's status as it changes, up to the final one.
func (c *Client) Watch(ctx context.Context, id string, see func(*jobpb.JobStatus)) error {
	return c.call(ctx, runPatience, func(ctx context.Context, jobs jobpb.JobServiceClient, heard func()) error {
		stream, err := jobs.WatchJob(ctx, &jobpb.WatchJobRequest{JobId: id})
		if err != nil {
			return err
		}
		for {
			resp, err := stream.Recv()
			if err != nil {
				return err
			}
			heard()
			if see(resp.GetStatus()); resp.GetStatus().GetState() != jobpb.JobState_JOB_STATE_RUNNING {
				return nil
			}
		}
	})
}

// Kill stops a job, and waits for it to end.
func (c *Client) Kill(ctx context.Context, id string) error {
	return c.call(ctx, askPatience, func(ctx context.Context, jobs jobpb.JobServiceClient, _ func()) error {
		_, err := jobs.KillJob(ctx, &jobpb.KillJobRequest{JobId: id})
		return err
	})
}

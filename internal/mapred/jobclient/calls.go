package jobclient

import (
	"context"
	"crypto/rand"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/jobpb"
)

// submitGrace lets a submission that is under way finish after its context ends,
// so that the caller learns of the job and can kill it.
const submitGrace = 2 * time.Second

const (
	maxSpecBytes = 128 << 10 // a job's record must fit in one change, beside its counters
	maxName      = 255
)

// CheckSize refuses a job that is too large to be recorded.
func CheckSize(spec *jobpb.JobSpec) error {
	if size := proto.Size(spec); size > maxSpecBytes {
		return errcode.Limit.Errorf("the job's paths and settings take %d bytes, and the limit is %d; name a directory or a glob in place of many files", size, maxSpecBytes)
	}
	if size := len(spec.GetName()); size > maxName {
		return errcode.Limit.Errorf("the job's name is %d bytes long, and the limit is %d", size, maxName)
	}
	return nil
}

// Submit starts one job, however often it has to ask, and returns its ID and its
// page. After an Unavailable error, or the end of ctx, there may or may not be a job.
func (c *Client) Submit(ctx context.Context, spec *jobpb.JobSpec) (job *jobpb.SubmitJobResponse, err error) {
	if err := CheckSize(spec); err != nil {
		return nil, err
	}
	req := &jobpb.SubmitJobRequest{SubmissionId: rand.Text(), Spec: spec}
	err = c.call(ctx, askPatience, func(ctx context.Context, jobs jobpb.JobServiceClient, _ func()) error {
		lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() {
			_ = backoff.Sleep(lenient, submitGrace)
			cancel()
		})()
		job, err = jobs.SubmitJob(lenient, req)
		return err
	})
	return job, err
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
	_, err := ask(ctx, c, jobpb.JobServiceClient.KillJob, &jobpb.KillJobRequest{JobId: id})
	return err
}

// ask makes a call that has one answer.
func ask[Req, Resp any](ctx context.Context, c *Client, method func(jobpb.JobServiceClient, context.Context, *Req, ...grpc.CallOption) (*Resp, error), req *Req) (resp *Resp, err error) {
	err = c.call(ctx, askPatience, func(ctx context.Context, jobs jobpb.JobServiceClient, _ func()) (err error) {
		resp, err = method(jobs, ctx, req)
		return err
	})
	return resp, err
}

// List returns the jobs that run and those in the history, newest first.
func (c *Client) List(ctx context.Context) ([]*jobpb.JobSummary, error) {
	resp, err := ask(ctx, c, jobpb.JobServiceClient.ListJobs, &jobpb.ListJobsRequest{})
	return resp.GetJobs(), err
}

// Describe returns how a job stands, and what it runs.
func (c *Client) Describe(ctx context.Context, id string) (*jobpb.DescribeJobResponse, error) {
	return ask(ctx, c, jobpb.JobServiceClient.DescribeJob, &jobpb.DescribeJobRequest{JobId: id})
}

// A Cursor marks how many of a job's attempts have been read. The zero one has read none.
type Cursor struct {
	epoch uint64
	read  int32
}

// Attempts returns the attempts of a job that lie past at, and moves it on. After
// a fail-over it returns earlier ones again.
func (c *Client) Attempts(ctx context.Context, id string, at *Cursor) (attempts []*jobpb.Attempt, _ error) {
	for {
		page, err := ask(ctx, c, jobpb.JobServiceClient.ListAttempts, &jobpb.ListAttemptsRequest{JobId: id, Skip: at.read})
		switch {
		case err != nil:
			return nil, err
		case page.GetEpoch() != at.epoch && at.read > 0:
			*at, attempts = Cursor{}, nil
		case len(page.GetAttempts()) == 0:
			return attempts, nil
		default:
			*at = Cursor{page.GetEpoch(), at.read + int32(len(page.GetAttempts()))}
			attempts = append(attempts, page.GetAttempts()...)
		}
	}
}

// ReadLog returns part of an attempt's log.
func (c *Client) ReadLog(ctx context.Context, attempt string, offset int64) (*jobpb.ReadLogResponse, error) {
	return ask(ctx, c, jobpb.JobServiceClient.ReadLog, &jobpb.ReadLogRequest{AttemptId: attempt, Offset: offset})
}

// BuiltInVersion returns the version of the built-in jobs that the cluster's daemons hold, or "" if they differ.
func (c *Client) BuiltInVersion(ctx context.Context) (string, error) {
	resp, err := ask(ctx, c, jobpb.JobServiceClient.ListTasktrackers, &jobpb.ListTasktrackersRequest{})
	return resp.GetBuiltInVersion(), err
}

// ConsoleLink returns a link that signs one browser in, and leads it to a page.
func (c *Client) ConsoleLink(ctx context.Context, page string) (string, error) {
	resp, err := ask(ctx, c, jobpb.JobServiceClient.IssueConsoleLink, &jobpb.IssueConsoleLinkRequest{Page: page})
	return resp.GetUrl(), err
}

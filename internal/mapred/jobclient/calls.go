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

// submitGrace is how long a SubmitJob call may continue after its context ends, so that the caller still learns the
// job's ID and can kill the job.
const submitGrace = 2 * time.Second

// JavaMapsFile is the name of the file, in a Java job's upload directory, that lists the job's maps.
const JavaMapsFile = "maps"

// MaxJavaMapNodes bounds the nodes that a map of a Java job prefers to run on, as Hadoop bounds a split's hosts.
const MaxJavaMapNodes = 15

const (
	maxSpecBytes = 128 << 10 // the job's record, with its counters, must fit in one write to the job store
	maxName      = 255
)

// CheckSize returns an error if a job's specification is too large to be stored.
func CheckSize(spec *jobpb.JobSpec) error {
	if size := proto.Size(spec); size > maxSpecBytes {
		const format = "the job's paths and settings take %d bytes, and the limit is %d; " +
			"name a directory or a glob in place of many files"
		return errcode.Limit.Errorf(format, size, maxSpecBytes)
	}
	if size := len(spec.GetName()); size > maxName {
		return errcode.Limit.Errorf("the job's name is %d bytes long, and the limit is %d", size, maxName)
	}
	return nil
}

// Submit submits a job, and returns its ID and console URL. Retries never create a second job. If Submit fails with
// Unavailable, or because ctx ended, the job may or may not have been created.
func (c *Client) Submit(ctx context.Context, spec *jobpb.JobSpec) (*jobpb.SubmitJobResponse, error) {
	return c.SubmitAs(ctx, &jobpb.NewJobIDResponse{SubmissionId: rand.Text()}, spec)
}

// NewID asks the jobtracker for a new job ID, for a caller that needs the ID before it submits the job with SubmitAs.
func (c *Client) NewID(ctx context.Context) (*jobpb.NewJobIDResponse, error) {
	return unary(ctx, c, jobpb.JobServiceClient.NewJobID, &jobpb.NewJobIDRequest{})
}

// SubmitAs is like Submit, for a job whose ID came from NewID.
func (c *Client) SubmitAs(
	ctx context.Context, id *jobpb.NewJobIDResponse, spec *jobpb.JobSpec,
) (job *jobpb.SubmitJobResponse, err error) {
	if err := CheckSize(spec); err != nil {
		return nil, err
	}
	req := &jobpb.SubmitJobRequest{JobId: id.GetJobId(), SubmissionId: id.GetSubmissionId(), Spec: spec}
	err = c.call(ctx, retryTimeout, func(ctx context.Context, jobs jobpb.JobServiceClient, _ func()) error {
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
	return c.call(ctx, watchRetryTimeout, func(ctx context.Context, jobs jobpb.JobServiceClient, heard func()) error {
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
	_, err := unary(ctx, c, jobpb.JobServiceClient.KillJob, &jobpb.KillJobRequest{JobId: id})
	return err
}

// unary makes a unary call on the active jobtracker, retrying through a failover.
func unary[Req, Resp any](
	ctx context.Context,
	c *Client,
	method func(jobpb.JobServiceClient, context.Context, *Req, ...grpc.CallOption) (*Resp, error),
	req *Req,
) (resp *Resp, err error) {
	err = c.call(ctx, retryTimeout, func(ctx context.Context, jobs jobpb.JobServiceClient, _ func()) (err error) {
		resp, err = method(jobs, ctx, req)
		return err
	})
	return resp, err
}

// List returns the jobs that run and those in the history, newest first.
func (c *Client) List(ctx context.Context) ([]*jobpb.JobSummary, error) {
	resp, err := unary(ctx, c, jobpb.JobServiceClient.ListJobs, &jobpb.ListJobsRequest{})
	return resp.GetJobs(), err
}

// Describe returns a job's status and specification.
func (c *Client) Describe(ctx context.Context, id string) (*jobpb.DescribeJobResponse, error) {
	return unary(ctx, c, jobpb.JobServiceClient.DescribeJob, &jobpb.DescribeJobRequest{JobId: id})
}

// A Cursor marks how many of a job's attempts have been read. The zero Cursor is at the start.
type Cursor struct {
	epoch uint64
	read  int32
}

// Rewind moves the cursor back by n attempts, so that they are read again.
func (c *Cursor) Rewind(n int) { c.read -= int32(n) }

// Attempts returns the attempts of a job that follow the cursor, and advances the cursor. After a jobtracker
// failover it starts again from the first attempt.
func (c *Client) Attempts(ctx context.Context, id string, at *Cursor) (attempts []*jobpb.Attempt, _ error) {
	for {
		page, err := unary(ctx, c, jobpb.JobServiceClient.ListAttempts, &jobpb.ListAttemptsRequest{JobId: id, Skip: at.read})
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
	return unary(ctx, c, jobpb.JobServiceClient.ReadLog, &jobpb.ReadLogRequest{AttemptId: attempt, Offset: offset})
}

// BuiltInVersion returns the version of the built-in jobs that the cluster's daemons hold, or "" if they differ.
func (c *Client) BuiltInVersion(ctx context.Context) (string, error) {
	resp, err := unary(ctx, c, jobpb.JobServiceClient.ListTasktrackers, &jobpb.ListTasktrackersRequest{})
	return resp.GetBuiltInVersion(), err
}

// Tasktrackers returns the tasktrackers that have joined.
func (c *Client) Tasktrackers(ctx context.Context) ([]*jobpb.Tasktracker, error) {
	resp, err := unary(ctx, c, jobpb.JobServiceClient.ListTasktrackers, &jobpb.ListTasktrackersRequest{})
	return resp.GetTasktrackers(), err
}

// ConsoleLink returns a single-use URL that signs a browser in to the console, and then opens page.
func (c *Client) ConsoleLink(ctx context.Context, page string) (string, error) {
	resp, err := unary(ctx, c, jobpb.JobServiceClient.IssueConsoleLink, &jobpb.IssueConsoleLinkRequest{Page: page})
	return resp.GetUrl(), err
}

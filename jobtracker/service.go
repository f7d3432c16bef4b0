package jobtracker

import (
	"context"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/jobtracker/internal/console"
	"github.com/tusk/tusk/jobtracker/internal/jobmanager"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

// submitters admits the users who, as the namenodes say at each call, may run jobs.
func submitters(registry fspb.UserServiceClient) rpc.Users {
	return func(ctx context.Context, u auth.User, method string) error {
		if !rpc.IsMethodOf(method, &jobpb.JobService_ServiceDesc) {
			return rpc.NotForUsers(u, method)
		}
		known, err := registry.CheckUser(rpc.WithUser(ctx, u.Name), &fspb.CheckUserRequest{Name: u.Name, Serial: u.Serial})
		if err == nil && !known.GetUser().GetJobs() {
			return errcode.Permission.Errorf(`the credential of %s lacks the right to run jobs; the operator grants it with "tusk user add --jobs --replace"`, u.Name)
		}
		return err
	}
}

// jobService passes submitters' calls to the current term.
type jobService struct {
	jobpb.UnimplementedJobServiceServer
	lease   *lease
	console *console.Console
}

func (s jobService) SubmitJob(ctx context.Context, req *jobpb.SubmitJobRequest) (*jobpb.SubmitJobResponse, error) {
	t, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	id, err := t.Submit(ctx, rpc.User(ctx), req)
	return &jobpb.SubmitJobResponse{JobId: string(id), Url: s.console.JobURL(id)}, err
}

func (s jobService) WatchJob(req *jobpb.WatchJobRequest, stream jobpb.JobService_WatchJobServer) error {
	t, id, err := s.about(req.GetJobId())
	if err != nil {
		return err
	}
	return t.Watch(stream.Context(), id, func(status *jobpb.JobStatus) error {
		return stream.Send(&jobpb.WatchJobResponse{Status: status})
	})
}

func (s jobService) KillJob(ctx context.Context, req *jobpb.KillJobRequest) (*jobpb.KillJobResponse, error) {
	t, id, err := s.about(req.GetJobId())
	if err != nil {
		return nil, err
	}
	return &jobpb.KillJobResponse{}, t.Kill(ctx, id)
}

func (s jobService) ListJobs(context.Context, *jobpb.ListJobsRequest) (*jobpb.ListJobsResponse, error) {
	t, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	return &jobpb.ListJobsResponse{Jobs: t.List()}, nil
}

func (s jobService) DescribeJob(_ context.Context, req *jobpb.DescribeJobRequest) (*jobpb.DescribeJobResponse, error) {
	t, id, err := s.about(req.GetJobId())
	if err != nil {
		return nil, err
	}
	return t.Describe(id)
}

func (s jobService) ListAttempts(ctx context.Context, req *jobpb.ListAttemptsRequest) (*jobpb.ListAttemptsResponse, error) {
	t, id, err := s.about(req.GetJobId())
	if err != nil {
		return nil, err
	}
	return t.Attempts(ctx, id, int(req.GetSkip()))
}

func (s jobService) ReadLog(ctx context.Context, req *jobpb.ReadLogRequest) (*jobpb.ReadLogResponse, error) {
	id, err := jobid.ParseAttempt(req.GetAttemptId())
	if err != nil {
		return nil, err
	}
	t, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	return t.ReadLog(ctx, id, req.GetOffset())
}

func (s jobService) ListTasktrackers(context.Context, *jobpb.ListTasktrackersRequest) (*jobpb.ListTasktrackersResponse, error) {
	t, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	resp := jobpb.ListTasktrackersResponse{BuiltInVersion: t.BuiltInVersion()}
	for _, w := range t.Tasktrackers() {
		resp.Tasktrackers = append(resp.Tasktrackers, &jobpb.Tasktracker{Name: w.Name, Addr: w.Addr, HttpAddr: w.HTTPAddr})
	}
	return &resp, nil
}

func (s jobService) IssueConsoleLink(ctx context.Context, req *jobpb.IssueConsoleLinkRequest) (*jobpb.IssueConsoleLinkResponse, error) {
	if _, err := s.lease.current(); err != nil {
		return nil, err
	}
	link, err := s.console.Link(rpc.User(ctx), req.GetPage())
	return &jobpb.IssueConsoleLinkResponse{Url: link}, err
}

func (s jobService) CreateDriverDir(
	ctx context.Context, req *jobpb.CreateDriverDirRequest,
) (*jobpb.CreateDriverDirResponse, error) {
	t, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	return &jobpb.CreateDriverDirResponse{}, t.CreateDriverDir(rpc.User(ctx), req.GetPath())
}

func (s jobService) HoldDriverDir(stream jobpb.JobService_HoldDriverDirServer) error {
	t, err := s.lease.current()
	if err != nil {
		return err
	}
	return t.HoldDriverDir(rpc.User(stream.Context()), stream)
}

func (s jobService) ReleaseDriverDir(
	ctx context.Context, req *jobpb.ReleaseDriverDirRequest,
) (*jobpb.ReleaseDriverDirResponse, error) {
	t, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	return &jobpb.ReleaseDriverDirResponse{}, t.ReleaseDriverDir(rpc.User(ctx), req.GetPath())
}

func (s jobService) about(job string) (*jobmanager.Term, jobid.Job, error) {
	id, err := jobid.ParseJob(job)
	if err != nil {
		return nil, "", err
	}
	t, err := s.lease.current()
	return t, id, err
}

// trackerService passes tasktrackers to the current term.
type trackerService struct {
	jobpb.UnimplementedTrackerServiceServer
	lease *lease
}

func (s trackerService) Work(stream jobpb.TrackerService_WorkServer) error {
	t, err := s.lease.current()
	if err != nil {
		return err
	}
	return t.Work(stream)
}

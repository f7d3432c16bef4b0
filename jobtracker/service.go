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

// submitters returns the access check for users' credentials and job tokens: a user may call only JobService,
// and only with the right to run jobs. The namenodes are asked on every call, so a revocation takes effect at once.
func submitters(registry fspb.UserServiceClient) rpc.Users {
	return func(ctx context.Context, u auth.User, method string) error {
		if !rpc.IsMethodOf(method, &jobpb.JobService_ServiceDesc) {
			return rpc.NotForUsers(u, method)
		}
		known, err := registry.CheckUser(rpc.WithUser(ctx, u.Name), u.CheckRequest())
		if err == nil && u.Serial != "" && !known.GetUser().GetJobs() {
			const format = `the credential of %s lacks the right to run jobs; ` +
				`the operator grants it with "tusk user add --jobs --replace"`
			return errcode.Permission.Errorf(format, u.Name)
		}
		return err
	}
}

// jobService implements the JobService RPCs by passing them to the running job manager.
type jobService struct {
	jobpb.UnimplementedJobServiceServer
	lease   *lease
	console *console.Console
}

func (s jobService) SubmitJob(ctx context.Context, req *jobpb.SubmitJobRequest) (*jobpb.SubmitJobResponse, error) {
	m, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	id, err := m.Submit(ctx, rpc.Caller(ctx), req)
	return &jobpb.SubmitJobResponse{JobId: string(id), Url: s.console.JobURL(id)}, err
}

func (s jobService) NewJobID(ctx context.Context, _ *jobpb.NewJobIDRequest) (*jobpb.NewJobIDResponse, error) {
	m, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	return m.NewID(rpc.Caller(ctx).Name), nil
}

func (s jobService) WatchJob(req *jobpb.WatchJobRequest, stream jobpb.JobService_WatchJobServer) error {
	m, id, err := s.managerFor(stream.Context(), req.GetJobId())
	if err != nil {
		return err
	}
	return m.Watch(stream.Context(), id, func(status *jobpb.JobStatus) error {
		return stream.Send(&jobpb.WatchJobResponse{Status: status})
	})
}

func (s jobService) KillJob(ctx context.Context, req *jobpb.KillJobRequest) (*jobpb.KillJobResponse, error) {
	m, id, err := s.managerFor(ctx, req.GetJobId())
	if err != nil {
		return nil, err
	}
	return &jobpb.KillJobResponse{}, m.Kill(ctx, id)
}

func (s jobService) ListJobs(context.Context, *jobpb.ListJobsRequest) (*jobpb.ListJobsResponse, error) {
	m, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	return &jobpb.ListJobsResponse{Jobs: m.List()}, nil
}

func (s jobService) DescribeJob(
	ctx context.Context, req *jobpb.DescribeJobRequest,
) (*jobpb.DescribeJobResponse, error) {
	m, id, err := s.managerFor(ctx, req.GetJobId())
	if err != nil {
		return nil, err
	}
	return m.Describe(id)
}

func (s jobService) ListAttempts(
	ctx context.Context, req *jobpb.ListAttemptsRequest,
) (*jobpb.ListAttemptsResponse, error) {
	m, id, err := s.managerFor(ctx, req.GetJobId())
	if err != nil {
		return nil, err
	}
	return m.Attempts(ctx, id, int(req.GetSkip()))
}

func (s jobService) ReadLog(ctx context.Context, req *jobpb.ReadLogRequest) (*jobpb.ReadLogResponse, error) {
	id, err := jobid.ParseAttempt(req.GetAttemptId())
	if err != nil {
		return nil, err
	}
	m, _, err := s.managerFor(ctx, string(id.Job))
	if err != nil {
		return nil, err
	}
	return m.ReadLog(ctx, id, req.GetOffset())
}

func (s jobService) ListTasktrackers(
	context.Context, *jobpb.ListTasktrackersRequest,
) (*jobpb.ListTasktrackersResponse, error) {
	m, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	resp := jobpb.ListTasktrackersResponse{BuiltInVersion: m.BuiltInVersion()}
	for _, w := range m.Tasktrackers() {
		resp.Tasktrackers = append(resp.Tasktrackers, &jobpb.Tasktracker{
			Name: w.Name, Addr: w.Addr, HttpAddr: w.HTTPAddr, Confinement: w.Confinement,
			JavaRelease: int32(w.JavaRelease), Rack: w.Rack, Slots: int32(w.Slots),
		})
	}
	return &resp, nil
}

func (s jobService) IssueConsoleLink(
	ctx context.Context, req *jobpb.IssueConsoleLinkRequest,
) (*jobpb.IssueConsoleLinkResponse, error) {
	if _, err := s.lease.current(); err != nil {
		return nil, err
	}
	link, err := s.console.Link(rpc.Caller(ctx), req.GetPage())
	return &jobpb.IssueConsoleLinkResponse{Url: link}, err
}

func (s jobService) CreateDriverDir(
	ctx context.Context, req *jobpb.CreateDriverDirRequest,
) (*jobpb.CreateDriverDirResponse, error) {
	m, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	return &jobpb.CreateDriverDirResponse{}, m.CreateDriverDir(rpc.User(ctx), req.GetPath())
}

func (s jobService) HoldDriverDir(stream jobpb.JobService_HoldDriverDirServer) error {
	m, err := s.lease.current()
	if err != nil {
		return err
	}
	return m.HoldDriverDir(rpc.User(stream.Context()), stream)
}

func (s jobService) ReleaseDriverDir(
	ctx context.Context, req *jobpb.ReleaseDriverDirRequest,
) (*jobpb.ReleaseDriverDirResponse, error) {
	m, err := s.lease.current()
	if err != nil {
		return nil, err
	}
	return &jobpb.ReleaseDriverDirResponse{}, m.ReleaseDriverDir(rpc.User(ctx), req.GetPath())
}

// managerFor parses a job ID, and returns it with the running job manager. It fails unless the calling user may
// inspect and kill that job.
func (s jobService) managerFor(ctx context.Context, job string) (*jobmanager.Manager, jobid.Job, error) {
	id, err := jobid.ParseJob(job)
	if err != nil {
		return nil, "", err
	}
	m, err := s.lease.current()
	if err != nil {
		return nil, "", err
	}
	return m, id, m.CheckAccess(ctx, rpc.User(ctx), id)
}

// trackerService hands each tasktracker's stream to the running job manager.
type trackerService struct {
	jobpb.UnimplementedTrackerServiceServer
	lease *lease
}

func (s trackerService) Work(stream jobpb.TrackerService_WorkServer) error {
	m, err := s.lease.current()
	if err != nil {
		return err
	}
	return m.Work(stream)
}

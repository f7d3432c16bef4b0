package rpcserver

import (
	"context"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const renewalsPerJobTerm = 6

func (s *Service) AcquireJobLease(
	ctx context.Context, req *fspb.AcquireJobLeaseRequest,
) (*fspb.AcquireJobLeaseResponse, error) {
	l, err := s.confirmedLeader(ctx)
	if err != nil {
		return nil, err
	}
	if err := fsm.CheckLabel("jobtracker's name", req.Jobtracker.GetName()); err != nil {
		return nil, err
	}
	l.candidates.add(req.Jobtracker, time.Now().Add(s.cfg.JobLeaseTerm))
	l.jobMu.Lock()
	defer l.jobMu.Unlock()
	op := &fsmpb.AcquireJobLease{Jobtracker: req.Jobtracker}
	// Check that the jobtracker lease is free before proposing a command. A standby jobtracker asks again and again,
	// and its rejected requests should not fill the Raft log.
	err = l.State.View(func(v *fsm.View) error {
		if time.Since(l.jobRenewed) >= s.cfg.JobLeaseTerm {
			op.ExpiredEpoch = v.JobLease().GetEpoch()
		}
		return v.CheckAcquire(op)
	})
	if err != nil {
		return nil, err
	}
	r, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_AcquireJobLease{AcquireJobLease: op}})
	l.jobRenewed = time.Now() // even after an error, because the lease may have been granted
	renewEvery := max(1, s.cfg.JobLeaseTerm.Milliseconds()/renewalsPerJobTerm)
	return &fspb.AcquireJobLeaseResponse{Epoch: r.GetEpoch(), RenewEveryMs: renewEvery}, err
}

func (s *Service) RenewJobLease(
	ctx context.Context, req *fspb.RenewJobLeaseRequest,
) (*fspb.RenewJobLeaseResponse, error) {
	l, err := s.confirmedLeader(ctx)
	if err != nil {
		return nil, err
	}
	l.jobMu.Lock()
	defer l.jobMu.Unlock()
	if err := l.State.View(func(v *fsm.View) error { return v.CheckEpoch(req.Epoch) }); err != nil {
		return nil, err
	}
	l.jobRenewed = time.Now()
	return &fspb.RenewJobLeaseResponse{}, nil
}

func (s *Service) ReleaseJobLease(
	ctx context.Context, req *fspb.ReleaseJobLeaseRequest,
) (*fspb.ReleaseJobLeaseResponse, error) {
	_, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_ReleaseJobLease{ReleaseJobLease: req}})
	return &fspb.ReleaseJobLeaseResponse{}, err
}

func (s *Service) FindJobtracker(
	ctx context.Context, _ *fspb.FindJobtrackerRequest,
) (*fspb.FindJobtrackerResponse, error) {
	l, err := s.leader()
	if err != nil {
		return nil, err
	}
	return read(ctx, s, func(v *fsm.View) (*fspb.FindJobtrackerResponse, error) {
		lease := v.JobLease()
		if lease == nil {
			return nil, errcode.NotFound.Errorf("no jobtracker has joined this cluster; start one")
		}
		standbys := l.candidates.except(lease.Holder.Name)
		return &fspb.FindJobtrackerResponse{Jobtracker: lease.Holder, Epoch: lease.Epoch, Standbys: standbys}, nil
	})
}

func (s *Service) UpdateRecords(
	ctx context.Context, req *fspb.UpdateRecordsRequest,
) (*fspb.UpdateRecordsResponse, error) {
	_, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_UpdateRecords{UpdateRecords: req}})
	return &fspb.UpdateRecordsResponse{}, err
}

func (s *Service) ListRecords(ctx context.Context, req *fspb.ListRecordsRequest) (*fspb.ListRecordsResponse, error) {
	return read(ctx, s, func(v *fsm.View) (*fspb.ListRecordsResponse, error) { return v.ListRecords(req), nil })
}

func (s *Service) CommitTask(ctx context.Context, req *fspb.CommitTaskRequest) (*fspb.CommitTaskResponse, error) {
	_, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_CommitTask{CommitTask: req}})
	return &fspb.CommitTaskResponse{}, err
}

func (s *Service) PublishOutput(
	ctx context.Context, req *fspb.PublishOutputRequest,
) (*fspb.PublishOutputResponse, error) {
	cmd := &fsmpb.Command{Op: &fsmpb.Command_PublishOutput{PublishOutput: req}}
	if req.Overwrite {
		return &fspb.PublishOutputResponse{}, s.deleteTree(ctx, req.Output, s.cfg.State.CheckOverwrite, cmd)
	}
	_, err := s.change(ctx, cmd)
	return &fspb.PublishOutputResponse{}, err
}

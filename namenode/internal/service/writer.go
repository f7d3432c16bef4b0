package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/plan"
	"github.com/tusk/tusk/namenode/internal/state"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/proto/fspb"
)

// renewalsPerLimit lets a writer miss a few renewals and keep its file.
const renewalsPerLimit = 4

func (s *Service) renewEveryMS() int64 {
	return max(1, s.cfg.LeaseSoftLimit.Milliseconds()/renewalsPerLimit)
}

// claim commits a command that needs the file at path to be closed. If it is
// open and its writer has gone quiet, that starts its recovery.
func (s *Service) claim(ctx context.Context, path string, cmd *statepb.Command) (*statepb.Result, error) {
	result, refusal := s.change(ctx, cmd)
	l := s.leading.Load()
	if l == nil || !errors.Is(refusal, fault.Leased) {
		return result, refusal
	}
	lease, err := state.Read(l.State, func(v *state.View) *fspb.Lease { return v.LeaseAt(cmd.Caller, path) })
	if lease == nil {
		return nil, cmp.Or(err, refusal)
	}
	left, err := l.Contest(ctx, lease)
	if left == 0 {
		return nil, cmp.Or(err, state.ErrRecovering)
	}
	return nil, fmt.Errorf("%w; if that writer is gone, try again in %s", refusal, left.Truncate(time.Second)+time.Second)
}

// open is claim for a command that gives holder the lease.
func (s *Service) open(ctx context.Context, l *leader, path, holder string, cmd *statepb.Command) (*statepb.Result, error) {
	result, err := s.claim(ctx, path, cmd)
	if err == nil {
		l.Renew(holder)
	}
	return result, err
}

func (s *Service) Create(ctx context.Context, req *fspb.CreateRequest) (*fspb.CreateResponse, error) {
	l, err := s.leader()
	if err != nil {
		return nil, err
	}
	req = proto.CloneOf(req)
	req.Replication, req.BlockSize = cmp.Or(req.Replication, s.cfg.Replication), cmp.Or(req.BlockSize, s.cfg.BlockSize)
	if !s.retains() {
		req.TemporaryFor = "" // until the upgrade is complete, a killed writer's file stays
	}
	r, err := s.open(ctx, l, req.Path, req.Holder, &statepb.Command{Op: &statepb.Command_Create{Create: req}})
	return &fspb.CreateResponse{Status: r.GetStatus(), RenewEveryMs: s.renewEveryMS()}, err
}

func (s *Service) Append(ctx context.Context, req *fspb.AppendRequest) (*fspb.AppendResponse, error) {
	l, cluster, err := s.survey(nil)
	if err != nil {
		return nil, err
	}
	op := &statepb.Append{Request: req, Live: plan.Numbers(plan.Filter(cluster, plan.Node.Live))}
	r, err := s.open(ctx, l, req.Path, req.Holder, &statepb.Command{Op: &statepb.Command_Append{Append: op}})
	if err != nil {
		return nil, err
	}
	return &fspb.AppendResponse{Status: r.Status, RenewEveryMs: s.renewEveryMS(), Last: l.pipeline(r, cluster)}, nil
}

// survey returns the leader and its datanodes, and runs any look on the same
// view. That view is not confirmed, so it may only inform a command.
func (s *Service) survey(look func(*state.View, plan.Cluster)) (*leader, plan.Cluster, error) {
	l, err := s.leader()
	if err != nil {
		return nil, nil, err
	}
	cluster, err := state.Read(l.State, func(v *state.View) plan.Cluster {
		cluster := l.Cluster(v)
		if look != nil {
			look(v, cluster)
		}
		return cluster
	})
	return l, cluster, err
}

// pipeline returns the block that a command opened, if any, for its writer.
func (l *leader) pipeline(r *statepb.Result, cluster plan.Cluster) *fspb.LocatedBlock {
	if r.Block == nil {
		return nil
	}
	return &fspb.LocatedBlock{
		Block:          r.Block.Version(),
		Offset:         r.Offset,
		Nodes:          infos(cluster.Nodes(r.Block.Nodes(statepb.Good))),
		Token:          l.writeToken(r),
		ClusterId:      l.State.ClusterID(),
		Open:           true,
		RequiredCopies: r.RequiredCopies,
	}
}

// writeToken goes by the result, never by the request: under a request ID that
// was used before, the result is the earlier one, and the request went unchecked.
func (l *leader) writeToken(r *statepb.Result) *fspb.BlockToken {
	if r.Block == nil {
		return nil
	}
	return l.Token(r.Block.Id, auth.Write, r.Index)
}

func (s *Service) AbandonBlock(ctx context.Context, req *fspb.AbandonBlockRequest) (*fspb.AbandonBlockResponse, error) {
	_, err := s.change(ctx, &statepb.Command{Op: &statepb.Command_AbandonBlock{AbandonBlock: req}})
	return &fspb.AbandonBlockResponse{}, err
}

func (s *Service) RecordLength(ctx context.Context, req *fspb.RecordLengthRequest) (*fspb.RecordLengthResponse, error) {
	_, err := s.change(ctx, &statepb.Command{Op: &statepb.Command_RecordLength{RecordLength: req}})
	return &fspb.RecordLengthResponse{}, err
}

// findFile gives a lease that names no file the one that has the block.
func (s *Service) findFile(lease *fspb.Lease, block uint64) (*leader, error) {
	l, err := s.leader()
	if err == nil && lease != nil && lease.FileId == 0 {
		lease.FileId, err = state.Read(l.State, func(v *state.View) uint64 { return v.Block(block).GetFile() })
	}
	return l, err
}

func (s *Service) NewStamp(ctx context.Context, req *fspb.NewStampRequest) (*fspb.NewStampResponse, error) {
	l, err := s.findFile(req.Lease, req.BlockId)
	if err != nil {
		return nil, err
	}
	r, err := s.change(ctx, &statepb.Command{Op: &statepb.Command_NewStamp{NewStamp: req}})
	if err != nil {
		return nil, err
	}
	return &fspb.NewStampResponse{Stamp: r.Stamp, Token: l.writeToken(r)}, nil
}

func (s *Service) AddPipelineNode(ctx context.Context, req *fspb.AddPipelineNodeRequest) (*fspb.AddPipelineNodeResponse, error) {
	l, at, err := s.surveyForWrite(ctx, req.Lease, req.Exclude)
	if err != nil {
		return nil, err
	}
	candidates, err := state.Read(l.State, func(v *state.View) []plan.Node {
		b := v.Block(req.BlockId)
		return plan.Filter(at.usable(), func(n plan.Node) bool {
			return b != nil && !slices.Contains(req.Pipeline, n.Info.StorageId) && v.CanJoin(b, n.Number)
		})
	})
	if err != nil {
		return nil, err
	}
	op := &statepb.AddPipelineNode{Lease: req.Lease, BlockId: req.BlockId}
	survivors := plan.Filter(at.cluster, func(n plan.Node) bool { return slices.Contains(req.Pipeline, n.Info.StorageId) })
	if chosen := l.Place(candidates, survivors, 1, ""); len(chosen) > 0 {
		op.Node = chosen[0].Number
	}
	r, err := s.change(ctx, &statepb.Command{Op: &statepb.Command_AddPipelineNode{AddPipelineNode: op}})
	if err != nil {
		return nil, err
	}
	return &fspb.AddPipelineNodeResponse{Node: at.cluster.Node(r.Node).Info, Token: l.writeToken(r)}, nil
}

func (s *Service) UpdatePipeline(ctx context.Context, req *fspb.UpdatePipelineRequest) (*fspb.UpdatePipelineResponse, error) {
	if _, err := s.findFile(req.Lease, req.BlockId); err != nil {
		return nil, err
	}
	_, err := s.change(ctx, &statepb.Command{Op: &statepb.Command_UpdatePipeline{UpdatePipeline: req}})
	return &fspb.UpdatePipelineResponse{}, err
}

func (s *Service) Complete(ctx context.Context, req *fspb.CompleteRequest) (*fspb.CompleteResponse, error) {
	_, err := s.change(ctx, &statepb.Command{Op: &statepb.Command_Complete{Complete: req}})
	return &fspb.CompleteResponse{}, err
}

func (s *Service) InspectPipeline(ctx context.Context, req *fspb.InspectPipelineRequest) (*fspb.InspectPipelineResponse, error) {
	if _, err := s.confirmed(ctx); err != nil {
		return nil, err
	}
	var b *statepb.Block
	l, cluster, err := s.survey(func(v *state.View, _ plan.Cluster) { b = v.OpenBlock(req.Lease) })
	if err != nil || b == nil {
		return &fspb.InspectPipelineResponse{}, err
	}
	return l.InspectPipeline(ctx, b, cluster), nil
}

func (s *Service) RenewLease(ctx context.Context, req *fspb.RenewLeaseRequest) (*fspb.RenewLeaseResponse, error) {
	l, err := s.confirmed(ctx)
	if err := cmp.Or(err, state.CheckLabel("lease holder", req.Holder)); err != nil {
		return nil, err
	}
	l.Renew(req.Holder)
	return &fspb.RenewLeaseResponse{}, nil
}

func (s *Service) RecoverLease(ctx context.Context, req *fspb.RecoverLeaseRequest) (*fspb.RecoverLeaseResponse, error) {
	r, err := s.change(ctx, &statepb.Command{Op: &statepb.Command_RecoverLease{RecoverLease: req}})
	return &fspb.RecoverLeaseResponse{Closed: r.GetClosed(), FileId: r.GetStatus().GetId()}, err
}

func (s *Service) ReleaseLease(ctx context.Context, req *fspb.ReleaseLeaseRequest) (*fspb.ReleaseLeaseResponse, error) {
	_, err := s.change(ctx, &statepb.Command{Op: &statepb.Command_ExpireLease{ExpireLease: cmp.Or(req.Lease, &fspb.Lease{})}})
	return &fspb.ReleaseLeaseResponse{}, err
}

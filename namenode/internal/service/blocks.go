package service

import (
	"context"
	"math/rand/v2"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/plan"
	"github.com/tusk/tusk/namenode/internal/state"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/proto/fspb"
)

func (s *Service) Locate(ctx context.Context, req *fspb.LocateRequest) (*fspb.LocateResponse, error) {
	l, err := s.confirmed(ctx)
	if err != nil {
		return nil, err
	}
	who := s.caller(ctx)
	var layout state.Layout
	var cluster plan.Cluster
	err = l.State.View(func(v *state.View) (err error) {
		cluster = l.Cluster(v)
		layout, err = v.Locate(who, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	resp := &fspb.LocateResponse{Status: layout.Status}
	if open := layout.Open; open.Block != nil {
		if open.Block.Length, err = l.VisibleLength(ctx, open.Block, cluster); err != nil {
			if !req.Partial {
				return nil, err
			}
			resp.LengthUnknown = err.Error()
		}
		resp.Status.Length = open.Offset + open.Block.Length
	}
	if err := l.RecoveryFailure(resp.Status.Id); err != nil && resp.Status.Recovering {
		resp.RecoveryFailure = err.Error()
	}

	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	for _, e := range layout.Run {
		b := e.Block
		if req.Offset > e.Offset && req.Offset >= e.Offset+b.Length {
			break // past the end of the open block
		}
		holders := cluster.Nodes(b.Nodes(statepb.Good))
		cluster.SortForReader(holders, req.Node, random)
		resp.Blocks = append(resp.Blocks, &fspb.LocatedBlock{
			Block:        b.Version(),
			Offset:       e.Offset,
			Nodes:        infos(holders),
			CorruptNodes: infos(cluster.Nodes(b.Nodes(statepb.Corrupt))),
			Token:        l.Token(b.Id, auth.Read, 0),
			ClusterId:    l.State.ClusterID(),
			Open:         b.Open,
			WantedCopies: int32(cluster.Wanted(layout.Status.Replication)),
		})
	}
	return resp, nil
}

func infos(nodes []plan.Node) []*fspb.Datanode {
	all := make([]*fspb.Datanode, len(nodes))
	for i, n := range nodes {
		all[i] = n.Info
	}
	return all
}

// ReportBadReplica takes nobody's word: the reader's own memory or network may
// be at fault. A report about a block that has changed since is dropped.
func (s *Service) ReportBadReplica(ctx context.Context, req *fspb.ReportBadReplicaRequest) (*fspb.ReportBadReplicaResponse, error) {
	_, err := s.verify(ctx, req.Block.GetId(), func(b *statepb.Block, n plan.Node) bool {
		return n.Info.StorageId == req.StorageId && b.On(n.Number).Standing == statepb.Good
	})
	if kind := fault.KindOf(err); kind == fault.NotFound || kind == fault.Leased {
		err = nil
	}
	return &fspb.ReportBadReplicaResponse{}, err
}

func (s *Service) VerifyBlock(ctx context.Context, req *fspb.VerifyBlockRequest) (*fspb.VerifyBlockResponse, error) {
	return s.verify(ctx, req.BlockId, func(b *statepb.Block, n plan.Node) bool { return b.On(n.Number).Standing != statepb.Stray })
}

// verify has the replicas of a block verified on the nodes that pick accepts.
func (s *Service) verify(ctx context.Context, block uint64, pick func(*statepb.Block, plan.Node) bool) (*fspb.VerifyBlockResponse, error) {
	l, err := s.confirmed(ctx)
	if err != nil {
		return nil, err
	}
	var holders []plan.Node
	b, err := state.Read(l.State, func(v *state.View) *statepb.Block {
		b := v.Block(block)
		holders = plan.Filter(l.Cluster(v), func(n plan.Node) bool { return b.On(n.Number) != nil && pick(b, n) })
		return b
	})
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, fault.NotFound.Errorf("block %d does not exist", block)
	case b.Open:
		return nil, fault.Leased.Errorf("block %d is being written", block)
	}
	return l.Verify(ctx, b, holders)
}

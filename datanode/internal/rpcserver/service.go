// Package rpcserver carries out what the leading namenode asks of a datanode. The
// contract of each call is in proto/fspb/datanode.proto.
package rpcserver

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
)

// pageSize is the number of replicas in one message of a block report.
const pageSize = 4096

// A Service is the DatanodeService of one store.
type Service struct {
	fspb.UnimplementedDatanodeServiceServer
	Store *replicastore.Store
	// Instance is drawn afresh at each start of the datanode.
	Instance string
	// Client sends copies, no faster than RepairPace allows.
	Client     *datatransfer.Client
	RepairPace replicastore.Pace

	disk watchdog
}

func (s *Service) meant(t *fspb.Target) error {
	if t.GetStorageId() == "" {
		return errcode.WrongCluster.Errorf("the call names no datanode")
	}
	return s.Store.Identity().Meant(t.GetClusterId(), t.GetStorageId())
}

func (s *Service) Identify(_ context.Context, req *fspb.IdentifyRequest) (*fspb.IdentifyResponse, error) {
	if err := s.meant(req.GetTarget()); err != nil {
		return nil, err
	}
	return &fspb.IdentifyResponse{Instance: s.Instance}, nil
}

func (s *Service) ListReplicas(req *fspb.ListReplicasRequest, stream grpc.ServerStreamingServer[fspb.ListReplicasResponse]) error {
	if err := s.meant(req.GetTarget()); err != nil {
		return err
	}
	for ids := range slices.Chunk(s.Store.IDs(), pageSize) {
		page := new(fspb.ListReplicasResponse)
		for _, id := range ids {
			if r := s.Store.Describe(id); r != nil {
				page.Replicas = append(page.Replicas, r)
			}
		}
		if err := stream.Send(page); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) DeleteReplicas(_ context.Context, req *fspb.DeleteReplicasRequest) (*fspb.DeleteReplicasResponse, error) {
	if err := s.meant(req.GetTarget()); err != nil {
		return nil, err
	}
	return new(fspb.DeleteReplicasResponse), s.Store.Delete(req.GetTombstones())
}

func (s *Service) CheckReplica(ctx context.Context, req *fspb.CheckReplicaRequest) (*fspb.CheckReplicaResponse, error) {
	if err := s.meant(req.GetTarget()); err != nil {
		return nil, err
	}
	resp := new(fspb.CheckReplicaResponse)
	err := s.disk.watch(ctx, req.GetBlockId(), func(ctx context.Context, timer diskTimer) (err error) {
		if req.GetVerify() {
			resp.Replica, err = s.Store.Verify(ctx, req.GetBlockId(), timer.after(replicastore.Unpaced))
		} else {
			resp.Replica, err = s.Store.Check(req.GetBlockId())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func (s *Service) CopyReplica(ctx context.Context, req *fspb.CopyReplicaRequest) (*fspb.CopyReplicaResponse, error) {
	if err := s.meant(req.GetTarget()); err != nil {
		return nil, err
	}
	b := req.GetBlock()
	return new(fspb.CopyReplicaResponse), s.disk.watch(ctx, b.GetBlock().GetId(), func(ctx context.Context, timer diskTimer) error {
		return s.copy(ctx, b, timer)
	})
}

func (s *Service) copy(ctx context.Context, b *fspb.LocatedBlock, timer diskTimer) error {
	want := b.GetBlock()
	r, err := s.Store.Read(want)
	if err != nil {
		return err
	}
	defer r.Close()
	timer.Stop()
	if have := r.Replica(); have.GetState() != fspb.ReplicaState_REPLICA_STATE_FINALIZED ||
		have.GetBlock().GetStamp() != want.GetStamp() || have.GetBlock().GetLength() != want.GetLength() {
		return errcode.NotFound.Errorf("the replica of block %d is not finalized at stamp %d and length %d", want.GetId(), want.GetStamp(), want.GetLength())
	}
	err = s.Client.Copy(ctx, b, timedStream{r.Stream(ctx, timer.after(s.RepairPace)), timer}, r.Checksum(), true)
	if _, ok := errors.AsType[*datatransfer.NodeError](err); ok {
		// The receiver's kinds of failure must not be held against this replica.
		return errcode.Unavailable.Errorf("copying block %d: %v", want.GetId(), err)
	}
	return err
}

func (s *Service) BeginRecovery(_ context.Context, req *fspb.BeginRecoveryRequest) (*fspb.BeginRecoveryResponse, error) {
	if err := s.meant(req.GetTarget()); err != nil {
		return nil, err
	}
	r, err := s.Store.BeginRecovery(req.GetBlockId(), req.GetRecoveryStamp())
	return &fspb.BeginRecoveryResponse{Replica: r}, err
}

func (s *Service) FinishRecovery(_ context.Context, req *fspb.FinishRecoveryRequest) (*fspb.FinishRecoveryResponse, error) {
	if err := s.meant(req.GetTarget()); err != nil {
		return nil, err
	}
	return new(fspb.FinishRecoveryResponse), s.Store.FinishRecovery(req.GetBlock())
}

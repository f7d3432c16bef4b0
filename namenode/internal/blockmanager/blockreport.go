package blockmanager

import (
	"context"
	"errors"
	"io"
	"math"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const reportBatch = 1000 // the most replica observations in one Observe command

// A blockReport compares the replicas that a datanode lists with the blocks that the state records
// on that datanode. Both lists are in block ID order, so the comparison is a merge that keeps only
// one page of each in memory.
type blockReport struct {
	*datanodeWorker
	asOf         uint64
	reached      uint64   // the ID of the last block that has been compared
	recorded     []uint64 // the next block IDs that the state records on this datanode
	recordedDone bool     // the state has no further page of block IDs for this datanode
	observations []*fsmpb.Observation
}

func (r *blockReport) take(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
	stream, err := dn.ListReplicas(ctx, &fspb.ListReplicasRequest{Target: target})
	if err != nil {
		return err
	}
	for {
		page, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		for _, replica := range page.Replicas {
			id := replica.GetBlock().GetId()
			if id <= r.reached {
				return errcode.Invalid.Errorf("it listed block %d after %d", id, r.reached)
			}
			if err := r.advance(ctx, id); err != nil {
				return err
			}
			if err := r.note(ctx, id, replica); err != nil {
				return err
			}
		}
	}
	if err := r.advance(ctx, math.MaxUint64); err != nil {
		return err
	}
	return r.flush(ctx)
}

// advance moves the merge past the block with ID to. Each recorded block with a lower ID was not
// listed by the datanode, and is noted as missing.
func (r *blockReport) advance(ctx context.Context, to uint64) (err error) {
	for {
		if len(r.recorded) == 0 && !r.recordedDone {
			r.recorded, err = fsm.Read(r.State, func(v *fsm.View) []uint64 { return v.BlocksOn(r.node, r.reached) })
			r.recordedDone = len(r.recorded) == 0
		}
		if err != nil || r.recordedDone || r.recorded[0] > to {
			r.reached = to
			return err
		}
		r.reached, r.recorded = r.recorded[0], r.recorded[1:]
		if r.reached < to {
			if err := r.note(ctx, r.reached, nil); err != nil {
				return err
			}
		}
	}
}

func (r *blockReport) note(ctx context.Context, block uint64, replica *fspb.Replica) error {
	r.observations = append(r.observations, &fsmpb.Observation{BlockId: block, Node: r.node, Replica: replica})
	if len(r.observations) < reportBatch {
		return nil
	}
	return r.flush(ctx)
}

func (r *blockReport) flush(ctx context.Context) error {
	_, err := r.observe(ctx, r.asOf, r.observations...)
	r.observations = nil
	return err
}

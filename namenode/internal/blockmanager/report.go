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

const reportBatch = 1000 // findings in a command

// A report merges a datanode's replicas with its recorded holdings. Both come by
// rising block ID, so it needs only a page of each in memory.
type report struct {
	*agent
	asOf     uint64
	reached  uint64   // the last block that has been dealt with
	held     []uint64 // the next holdings
	allHeld  bool     // there are no more after those
	findings []*fsmpb.Finding
}

func (r *report) take(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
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
			if err := r.find(ctx, id, replica); err != nil {
				return err
			}
		}
	}
	if err := r.advance(ctx, math.MaxUint64); err != nil {
		return err
	}
	return r.flush(ctx)
}

// advance finds missing the holdings that come before a block, and passes it.
func (r *report) advance(ctx context.Context, to uint64) (err error) {
	for {
		if len(r.held) == 0 && !r.allHeld {
			r.held, err = fsm.Read(r.State, func(v *fsm.View) []uint64 { return v.Holdings(r.node, r.reached) })
			r.allHeld = len(r.held) == 0
		}
		if err != nil || r.allHeld || r.held[0] > to {
			r.reached = to
			return err
		}
		r.reached, r.held = r.held[0], r.held[1:]
		if r.reached < to {
			if err := r.find(ctx, r.reached, nil); err != nil {
				return err
			}
		}
	}
}

func (r *report) find(ctx context.Context, block uint64, replica *fspb.Replica) error {
	r.findings = append(r.findings, &fsmpb.Finding{BlockId: block, Node: r.node, Replica: replica})
	if len(r.findings) < reportBatch {
		return nil
	}
	return r.flush(ctx)
}

func (r *report) flush(ctx context.Context) error {
	_, err := r.observe(ctx, r.asOf, r.findings...)
	r.findings = nil
	return err
}

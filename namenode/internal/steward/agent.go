package steward

import (
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/plan"
	"github.com/tusk/tusk/namenode/internal/state"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	maxReports  = 4    // taken at once
	reportBatch = 1000 // findings in a command
)

// An agent deals with one datanode.
type agent struct {
	*Steward
	node                     uint64
	tombstonesDue, reportDue signal
	owesReport               atomic.Bool

	// These belong to the monitor.
	heard     bool
	inventory uint64
}

// hear tells the agent that its node is live.
func (a *agent) hear(inventory uint64, wasAway, wasDead bool) {
	if !a.heard || inventory != a.inventory || wasDead {
		a.heard, a.inventory = true, inventory
		a.owesReport.Store(true)
		a.reportDue.raise()
	}
	if wasAway {
		a.tombstonesDue.raise()
		a.reportDue.raise()
	}
}

func (a *agent) locate(v *state.View) plan.Node {
	return a.Roster.Node(v.DatanodeNumbered(a.node))
}

func (a *agent) deliverTombstones(ctx context.Context) error {
	for {
		var n plan.Node
		stones, err := state.Read(a.State, func(v *state.View) []*fspb.Tombstone {
			n = a.locate(v)
			return v.Tombstones(a.node)
		})
		if err != nil || len(stones) == 0 || !n.Live() {
			return err
		}
		err = a.call(ctx, n, slowCall, func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
			_, err := dn.DeleteReplicas(ctx, &fspb.DeleteReplicasRequest{Target: target, Tombstones: stones})
			return err
		})
		if err != nil {
			return err
		}
		ack := &statepb.AckTombstones{Node: a.node, Tombstones: stones}
		if _, err := a.term.Propose(ctx, &statepb.Command{Op: &statepb.Command_AckTombstones{AckTombstones: ack}}); err != nil {
			return err
		}
	}
}

func (a *agent) takeReport(ctx context.Context) error {
	select {
	case a.reportSlots <- struct{}{}:
		defer func() { <-a.reportSlots }()
	case <-ctx.Done():
		return nil
	}
	n, err := state.Read(a.State, a.locate)
	if err != nil || !n.Live() || !a.owesReport.Swap(false) {
		return err
	}
	r := report{agent: a, asOf: a.State.Applied()}
	if err = a.call(ctx, n, slowCall, r.take); err != nil {
		a.owesReport.Store(true)
	}
	return err
}

// A report merges a datanode's replicas with its recorded holdings. Both come by
// rising block ID, so it needs only a page of each in memory.
type report struct {
	*agent
	asOf     uint64
	reached  uint64   // the last block that has been dealt with
	held     []uint64 // the next holdings
	allHeld  bool     // there are no more after those
	findings []*statepb.Finding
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
				return fault.Invalid.Errorf("it listed block %d after %d", id, r.reached)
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
			r.held, err = state.Read(r.State, func(v *state.View) []uint64 { return v.Holdings(r.node, r.reached) })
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
	r.findings = append(r.findings, &statepb.Finding{BlockId: block, Node: r.node, Replica: replica})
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

package steward

import (
	"context"
	"sync/atomic"

	"github.com/tusk/tusk/namenode/internal/plan"
	"github.com/tusk/tusk/namenode/internal/state"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/proto/fspb"
)

const maxReports = 4 // taken at once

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

package blockmanager

import (
	"context"
	"sync/atomic"

	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/placement"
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

func (a *agent) locate(v *fsm.View) placement.Node {
	return a.Roster.Node(v.DatanodeNumbered(a.node))
}

func (a *agent) takeReport(ctx context.Context) error {
	select {
	case a.reportSlots <- struct{}{}:
		defer func() { <-a.reportSlots }()
	case <-ctx.Done():
		return nil
	}
	n, err := fsm.Read(a.State, a.locate)
	if err != nil || !n.Live() || !a.owesReport.Swap(false) {
		return err
	}
	r := report{agent: a, asOf: a.State.Applied()}
	if err = a.call(ctx, n, slowCall, r.take); err != nil {
		a.owesReport.Store(true)
	}
	return err
}

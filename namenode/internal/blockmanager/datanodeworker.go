package blockmanager

import (
	"context"
	"sync/atomic"

	"github.com/tusk/tusk/namenode/internal/datanodeclient"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/namenode/internal/workqueue"
)

const maxReports = 4 // the most block reports that are processed at once

// A datanodeWorker fetches one datanode's block reports, and sends that datanode its orders to delete replicas
// (orders to delete replicas).
type datanodeWorker struct {
	*Manager
	node                     uint64
	tombstonesDue, reportDue workqueue.Signal
	owesReport               atomic.Bool

	// These fields belong to the monitorDatanodes goroutine.
	heard     bool
	inventory uint64
}

// noteLive tells the worker that its datanode is live. A block report is owed at the first contact,
// when the datanode's inventory number changes (it has restarted or lost replicas), and when the
// datanode comes back after being declared dead. After any absence, pending work is retried at
// once.
func (w *datanodeWorker) noteLive(inventory uint64, wasAway, wasDead bool) {
	if !w.heard || inventory != w.inventory || wasDead {
		w.heard, w.inventory = true, inventory
		w.owesReport.Store(true)
		w.reportDue.Raise()
	}
	if wasAway {
		w.tombstonesDue.Raise()
		w.reportDue.Raise()
	}
}

func (w *datanodeWorker) locate(v *fsm.View) placement.Node {
	return w.Heartbeats.Node(v.DatanodeNumbered(w.node))
}

// takeReport fetches and processes the datanode's block report, if one is owed.
func (w *datanodeWorker) takeReport(ctx context.Context) error {
	select {
	case w.reportSlots <- struct{}{}:
		defer func() { <-w.reportSlots }()
	case <-ctx.Done():
		return nil
	}
	n, err := fsm.Read(w.State, w.locate)
	if err != nil || !n.Live() || !w.owesReport.Swap(false) {
		return err
	}
	r := blockReport{datanodeWorker: w, asOf: w.State.Applied()}
	if err = w.datanodes.Call(ctx, n, datanodeclient.BulkTimeout, r.take); err != nil {
		w.owesReport.Store(true)
	}
	return err
}

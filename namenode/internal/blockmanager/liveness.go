package blockmanager

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/namenode/internal/workqueue"
)

// monitorDatanodes follows the datanodes' liveness until ctx ends. It declares datanodes dead or
// alive, runs a datanodeWorker for each, and calls clusterChanged whenever a change may let failed
// work succeed.
func (m *Manager) monitorDatanodes(ctx context.Context, clusterChanged func()) {
	var workers sync.WaitGroup
	defer workers.Wait()
	interval := m.Heartbeats.Interval()
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var before placement.Cluster
	for last := time.Now(); ; last = time.Now() {
		select {
		case <-ctx.Done():
		case <-tick.C:
		case <-m.Heartbeats.Changed():
		case <-m.datanodesChanged:
		}
		if ctx.Err() != nil { // select may prefer another ready case, and a term that has ended must call no datanode
			return
		}
		if time.Since(last) > 5*interval {
			m.Heartbeats.ResetTimeouts()
		}
		cluster, err := fsm.Read(m.State, m.Cluster)
		if err != nil {
			return // the namenode is stopping
		}
		for _, n := range cluster {
			m.updateLiveness(ctx, n)
			w := m.workerFor(ctx, n, &workers)
			was := before.Node(n.Number)
			if n.Live() {
				w.noteLive(m.Heartbeats.Lookup(n.Info.StorageId).Inventory, !was.Live(), was.Dead())
			}
			if affectsRepair(was, n, m.BlockSize) {
				m.replication.rescan()
				clusterChanged()
			}
		}
		before = cluster
	}
}

// affectsRepair reports whether a datanode has changed in a way that re-replication or block
// recovery can act on. Merely missing heartbeats, without being declared dead, is not such a
// change.
func affectsRepair(was, now placement.Node, blockSize int64) bool {
	registered := was.Info.StorageId == ""
	statusChanged := now.Dead() != was.Dead() || now.Draining() != was.Draining() ||
		now.Info.Forgotten != was.Info.Forgotten
	becameUsable := now.Live() && !was.Live() || now.CanStore(blockSize) && !was.CanStore(blockSize)
	return registered || statusChanged || becameUsable
}

// updateLiveness declares a datanode dead if its heartbeats are overdue, or alive again if they
// have resumed.
func (m *Manager) updateLiveness(ctx context.Context, n placement.Node) {
	heard := m.Heartbeats.Lookup(n.Info.StorageId)
	var msg string
	switch {
	case n.Dead() && heard.Fresh && !n.Info.Forgotten:
		msg = "datanode is back"
	case !n.Dead() && heard.Overdue:
		msg = "datanode is dead"
	default:
		return
	}
	op := &fsmpb.Command_SetDead{SetDead: &fsmpb.SetDead{Node: n.Number, Dead: !n.Dead()}}
	_, err := m.term.Propose(ctx, &fsmpb.Command{Op: op})
	if m.failureLog.Warn(ctx, "cannot record that a "+msg, err, slog.String("datanode", n.Info.Name)); err == nil {
		m.Log.Info(msg, "datanode", n.Info.Name, "addr", n.Info.Addr)
	}
}

func (m *Manager) workerFor(ctx context.Context, n placement.Node, running *sync.WaitGroup) *datanodeWorker {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.workers[n.Number]
	if w == nil {
		w = &datanodeWorker{
			Manager: m, node: n.Number, tombstonesDue: workqueue.RaisedSignal(), reportDue: workqueue.NewSignal(),
		}
		m.workers[n.Number] = w
		running.Go(func() { m.whenever(ctx, w.tombstonesDue, "delete replicas", w.deliverTombstones) })
		running.Go(func() { m.whenever(ctx, w.reportDue, "take a block report", w.takeReport) })
	}
	return w
}

package blockmanager

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
)

// monitor follows the datanodes' comings and goings, and keeps an agent for each.
func (s *Steward) monitor(ctx context.Context) {
	var agents sync.WaitGroup
	defer agents.Wait()
	interval := s.Roster.Interval()
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var before placement.Cluster
	for last := time.Now(); ; last = time.Now() {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-s.Roster.News():
		case <-s.datanodesChanged:
		}
		if time.Since(last) > 5*interval {
			s.Roster.Forgive()
		}
		cluster, err := fsm.Read(s.State, s.Cluster)
		if err != nil {
			return // the namenode is stopping
		}
		for _, n := range cluster {
			s.judge(ctx, n)
			a := s.agentFor(ctx, n, &agents)
			was := before.Node(n.Number)
			if n.Live() {
				a.hear(s.Roster.Lookup(n.Info.StorageId).Inventory, !was.Live(), was.Dead())
			}
			// A node that only falls silent changes nothing that repair can act on.
			if was.Info.StorageId == "" || n.Dead() != was.Dead() || n.Info.Forgotten != was.Info.Forgotten || n.Draining() != was.Draining() ||
				n.Live() && !was.Live() || n.Takes(s.BlockSize) && !was.Takes(s.BlockSize) {
				s.healer.rescan()
				s.recoverer.chores.rouse.raise()
			}
		}
		before = cluster
	}
}

// judge declares a datanode dead, or alive again, if it is time to.
func (s *Steward) judge(ctx context.Context, n placement.Node) {
	heard := s.Roster.Lookup(n.Info.StorageId)
	var msg string
	switch {
	case n.Dead() && heard.Fresh && !n.Info.Forgotten:
		msg = "datanode is back"
	case !n.Dead() && heard.Overdue:
		msg = "datanode is dead"
	default:
		return
	}
	_, err := s.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_SetDead{SetDead: &fsmpb.SetDead{Node: n.Number, Dead: !n.Dead()}}})
	if s.warn(ctx, "cannot record that a "+msg, err, slog.String("datanode", n.Info.Name)); err == nil {
		s.Log.Info(msg, "datanode", n.Info.Name, "addr", n.Info.Addr)
	}
}

func (s *Steward) agentFor(ctx context.Context, n placement.Node, running *sync.WaitGroup) *agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.agents[n.Number]
	if a == nil {
		a = &agent{Steward: s, node: n.Number, tombstonesDue: newSignal(), reportDue: make(signal, 1)}
		s.agents[n.Number] = a
		running.Go(func() { s.whenever(ctx, a.tombstonesDue, "delete replicas", a.deliverTombstones) })
		running.Go(func() { s.whenever(ctx, a.reportDue, "take a block report", a.takeReport) })
	}
	return a
}

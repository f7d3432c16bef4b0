// Package leasemanager does the leader's background work on files that are open for writing: lease
// expiry, lease recovery and block recovery.
//
// A writer holds a lease on its file, and renews it regularly. When the lease expires or is revoked,
// the file's last block may have replicas of different lengths. Block recovery fences the old writer
// with a new generation stamp, has the datanodes agree on one length, and closes the file.
//
// The leases themselves are in the replicated state (package fsm), and placement.PlanRecovery chooses
// the length. Renewal times are not replicated: a Manager lasts for one Raft term, and a new leader
// restarts every lease's timer.
package leasemanager

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/datanodeclient"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/namenode/internal/workqueue"
)

// Limits are the soft and hard limits on the time since a lease was last renewed, as in HDFS.
type Limits struct {
	// After Soft, another writer that wants the file triggers lease recovery.
	Soft time.Duration
	// After Hard, the Manager starts lease recovery by itself.
	Hard time.Duration
}

// Config configures a Manager.
type Config struct {
	State *fsm.Machine
	Pool  *rpc.Pool
	// Cluster returns the datanodes that are registered in a view, with their current liveness.
	Cluster func(*fsm.View) placement.Cluster
	Limits  Limits
	Log     *slog.Logger
}

// A Manager is the lease manager for one Raft term in which this namenode leads. It is safe for
// concurrent use.
type Manager struct {
	cfg        Config
	term       fsm.Proposer
	datanodes  datanodeclient.Client
	failureLog workqueue.FailureLog
	renewals   renewals
	recoverer  *recoverer
}

// New returns a Manager that commits its commands through term.
func New(cfg Config, term fsm.Proposer) *Manager {
	m := &Manager{
		cfg:        cfg,
		term:       term,
		datanodes:  datanodeclient.Client{Pool: cfg.Pool, ClusterID: cfg.State.ClusterID()},
		failureLog: workqueue.NewFailureLog(cfg.Log),
		renewals:   renewals{renewed: map[string]time.Time{}},
	}
	m.recoverer = newRecoverer(m)
	return m
}

// Run expires leases and recovers files until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	stopWatching := m.cfg.State.Watch(func(c fsm.Changes) { m.recoverer.notice(c.Recoveries) })
	defer stopWatching()
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { m.expireLeases(ctx) })
	loops.Go(func() { m.recoverer.run(ctx) })
}

// RetryRecoveries ends the backoff of every block recovery that has failed. Call it when a datanode
// comes back or is declared dead, since a recovery may have been waiting for that. It never blocks.
func (m *Manager) RetryRecoveries() { m.recoverer.work.RetryAll.Raise() }

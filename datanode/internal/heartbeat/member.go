// Package heartbeat makes a datanode a member of its cluster: it registers with the
// leader, then keeps a heartbeat stream open to every namenode.
package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

// A Member is one datanode's standing in its cluster.
type Member struct {
	Node      *fspb.Datanode
	Instance  string // see fspb.IdentifyResponse
	Store     *replicastore.Store
	Transfers func() int32
	Leader    fspb.ClusterServiceClient
	// Namenodes are always sent heartbeats. So are any that the leader names,
	// or that they do while no leader answers.
	Namenodes []string
	Secret    auth.Secret
	Log       *slog.Logger

	mu         sync.Mutex
	registered bool
	era        uint64          // the latest that a namenode has named
	leaders    map[string]bool // the namenodes whose last answer was that they lead
}

// Waiting says why the datanode is not ready, and is empty when it is.
func (m *Member) Waiting() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case !m.registered:
		return "registering with the namenodes"
	case len(m.leaders) == 0:
		return "waiting for the leading namenode to answer a heartbeat"
	}
	return ""
}

// Run keeps up the membership until ctx ends. It waits for namenodes however
// long they take, and fails only if the leader refuses this node.
func (m *Member) Run(ctx context.Context) error {
	if err := m.keepUp(ctx); ctx.Err() == nil {
		return fmt.Errorf("register with the namenodes: %w", err)
	}
	return nil
}

// keepUp returns the leader's refusal, or the end of ctx.
func (m *Member) keepUp(ctx context.Context) error {
	if err := m.register(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	m.registered, m.leaders = true, map[string]bool{}
	m.mu.Unlock()
	m.Log.Info("registered", "cluster", m.Store.Identity().ClusterID, "storage", m.Node.GetStorageId(), "addr", m.Node.GetAddr())

	var streams sync.WaitGroup
	defer streams.Wait()
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	stops := map[string]context.CancelFunc{}
	answers := make(chan *fspb.HeartbeatResponse)
	for addrs := m.Namenodes; ; {
		for addr, stop := range stops {
			if !slices.Contains(addrs, addr) {
				stop()
				delete(stops, addr)
			}
		}
		for _, addr := range addrs {
			if stops[addr] == nil {
				ctx, stop := context.WithCancel(ctx)
				stops[addr] = stop
				streams.Go(func() { m.keepBeating(ctx, addr, answers) })
			}
		}
		select {
		case resp := <-answers:
			if resp.GetRegisterAgain() {
				if err := m.register(ctx); err != nil {
					return err
				}
			}
			// A follower may be behind, so it can only add to the search for a leader.
			if resp.GetLeader() {
				addrs = m.Namenodes
			}
			addrs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(addrs, resp.GetNamenodeAddrs()))))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *Member) register(ctx context.Context) error {
	pace := backoff.Backoff{Min: 10 * time.Millisecond, Max: time.Second}
	for {
		resp, err := m.Leader.Register(ctx, &fspb.RegisterRequest{
			Node: m.Node, ClusterId: m.Store.Identity().ClusterID, Instance: m.Instance,
		})
		if err == nil {
			return m.Store.Join(resp.GetClusterId())
		}
		if !errors.Is(err, errcode.Unavailable) || ctx.Err() != nil {
			return err
		}
		m.Log.Warn("still trying to register", "error", err)
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
}

func (m *Member) noteLeader(addr string, leads bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if leads {
		m.leaders[addr] = true
	} else {
		delete(m.leaders, addr)
	}
}

// noteEra returns the latest era known, this one included.
func (m *Member) noteEra(era uint64) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.era = max(m.era, era)
	return m.era
}

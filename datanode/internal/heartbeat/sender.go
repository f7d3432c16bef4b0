// Package heartbeat keeps a datanode in contact with the namenodes: it registers with the leader, then keeps
// a heartbeat stream open to every namenode.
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
	"github.com/tusk/tusk/datanode/internal/revocation"
	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

// A Sender registers one datanode and sends its heartbeats, like Hadoop's BPServiceActor.
type Sender struct {
	Node      *fspb.Datanode
	Instance  string // a random ID of this process; see fspb.IdentifyResponse
	Store     *replicastore.Store
	Transfers func() int32
	// Revocations is updated from every response.
	Revocations *revocation.List
	Leader      fspb.ClusterServiceClient
	// Namenodes are the configured addresses, which always get heartbeats. Heartbeats also go to the
	// namenodes that the leader lists, and to those that followers list while no leader answers.
	Namenodes []string
	Secret    auth.Secret
	Log       *slog.Logger

	mu         sync.Mutex
	registered bool
	// restoreEpoch is the highest restore epoch that any namenode has reported. The epoch rises
	// each time that the cluster is restored from a backup or goes through disaster recovery.
	restoreEpoch uint64
	leaders      map[string]bool // the namenodes whose last response said that they lead
}

// Waiting returns the reason that the datanode is not ready, or "" if it is ready.
func (s *Sender) Waiting() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.registered:
		return "registering with the namenodes"
	case len(s.leaders) == 0:
		return "waiting for the leading namenode to answer a heartbeat"
	}
	return ""
}

// Run registers the datanode and sends heartbeats until ctx ends. It waits for the namenodes indefinitely,
// and fails only if the leader rejects the registration.
func (s *Sender) Run(ctx context.Context) error {
	if err := s.run(ctx); ctx.Err() == nil {
		return fmt.Errorf("register with the namenodes: %w", err)
	}
	return nil
}

// run keeps one heartbeatLoop running for each known namenode. It returns the error of a rejected
// registration, or of ctx.
func (s *Sender) run(ctx context.Context) error {
	if err := s.register(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	s.registered, s.leaders = true, map[string]bool{}
	s.mu.Unlock()
	s.Log.Info("registered",
		"cluster", s.Store.Identity().ClusterID, "storage", s.Node.GetStorageId(), "addr", s.Node.GetAddr())

	var streams sync.WaitGroup
	defer streams.Wait()
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	stops := map[string]context.CancelFunc{}
	responses := make(chan *fspb.HeartbeatResponse)
	for addrs := s.Namenodes; ; {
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
				streams.Go(func() { s.heartbeatLoop(ctx, addr, responses) })
			}
		}
		select {
		case resp := <-responses:
			if resp.GetRegisterAgain() {
				if err := s.register(ctx); err != nil {
					return err
				}
			}
			// Only the leader's list of namenodes replaces the current list. A follower's may be out of date,
			// so it can only add addresses.
			if resp.GetLeader() {
				addrs = s.Namenodes
			}
			addrs = slices.Concat(addrs, resp.GetNamenodeAddrs())
			slices.Sort(addrs)
			addrs = slices.Compact(addrs)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Sender) register(ctx context.Context) error {
	retry := backoff.Backoff{Min: 10 * time.Millisecond, Max: time.Second}
	for {
		resp, err := s.Leader.Register(ctx, &fspb.RegisterRequest{
			Node: s.Node, ClusterId: s.Store.Identity().ClusterID, Instance: s.Instance,
		})
		if err == nil {
			return s.Store.Join(resp.GetClusterId())
		}
		if !errors.Is(err, errcode.Unavailable) || ctx.Err() != nil {
			return err
		}
		s.Log.Warn("still trying to register", "error", err)
		if err := retry.Wait(ctx); err != nil {
			return err
		}
	}
}

func (s *Sender) recordLeader(addr string, leads bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if leads {
		s.leaders[addr] = true
	} else {
		delete(s.leaders, addr)
	}
}

// observeRestoreEpoch records the restore epoch that a namenode reported, a number that rises with
// each restore of the cluster, and returns the highest seen so far.
func (s *Sender) observeRestoreEpoch(restoreEpoch uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restoreEpoch = max(s.restoreEpoch, restoreEpoch)
	return s.restoreEpoch
}

package raftnode

import (
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/backoff"
)

// A transport is a raft.NetworkTransport that does not report a failure to replicate until the
// follower can be reached again. Raft backs off after each failure that it sees, for up to ten
// seconds, and a follower that came back would have to wait out that backoff.
type transport struct {
	*raft.NetworkTransport
	peers *peers
	raft  atomic.Pointer[raft.Raft] // nil until Raft has started
	// checkVoter returns an error if a member must not be asked for its vote, because its history
	// has forked from this namenode's.
	checkVoter func(raft.ServerID) error
}

func newTransport(p *peers, checkVoter func(raft.ServerID) error, log *slog.Logger) *transport {
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  p,
		Logger:                  raftLogger(log),
		MaxPool:                 3, // one connection each for entries, Raft's heartbeats and this package's pings
		Timeout:                 10 * time.Second,
		MsgpackUseNewTimeFormat: true,
		// Disable pipelining. Raft's pipeline deadlocks if a follower rejects entries while more are in
		// flight; that follower is then never sent entries again, and Raft cannot shut down.
		MaxRPCsInFlight: 1,
	})
	return &transport{NetworkTransport: network, peers: p, checkVoter: checkVoter}
}

func (t *transport) RequestVote(
	id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse,
) error {
	if err := t.checkVoter(id); err != nil {
		return err
	}
	return t.NetworkTransport.RequestVote(id, target, req, resp)
}

func (t *transport) AppendEntries(
	id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	err := sendInBatches(req, resp, func(batch *raft.AppendEntriesRequest) error {
		return t.NetworkTransport.AppendEntries(id, target, batch, resp)
	})
	isHeartbeat := req.PrevLogEntry == 0 && len(req.Entries) == 0
	if err != nil && !isHeartbeat {
		t.awaitReturn(id, req.Term)
	}
	return err
}

func (t *transport) InstallSnapshot(
	id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest,
	resp *raft.InstallSnapshotResponse, data io.Reader,
) error {
	err := t.NetworkTransport.InstallSnapshot(id, target, req, resp, data)
	if err != nil {
		t.awaitReturn(id, req.Term)
	}
	return err
}

// awaitReturn waits until a member can be reached, or this node no longer replicates to it in the
// given term.
func (t *transport) awaitReturn(id raft.ServerID, term uint64) {
	pace := backoff.Backoff{Min: 10 * time.Millisecond, Max: 200 * time.Millisecond}
	for t.replicatesTo(id, term) {
		if conn, err := t.peers.Dial(raft.ServerAddress(id), 0); err == nil {
			_ = conn.Close()
			return
		}
		if pace.Wait(t.peers.ctx) != nil {
			return
		}
	}
}

func (t *transport) replicatesTo(id raft.ServerID, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id })
}

package raftnode

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
)

// enqueueTimeout bounds the wait for Raft to take a proposal.
const enqueueTimeout = 10 * time.Second

// A Term is one Raft term in which this Node is the leader. It is safe for concurrent use. Once the
// term is over, every call fails.
type Term struct {
	node         *Node
	number       uint64
	over         <-chan struct{}
	readIndex    *readIndex
	membershipMu sync.Mutex
}

func newTerm(ctx context.Context, n *Node) *Term {
	t := &Term{node: n, number: n.raft.CurrentTerm(), over: ctx.Done()}
	t.readIndex = newReadIndex(ctx, &n.pingers, func(id raft.ServerID) bool {
		_, ok := t.ping(id)
		return ok
	})
	return t
}

// barrier returns once the state includes everything that earlier terms committed, or ctx has
// ended. It commits a no-op command instead of calling raft.Barrier, whose entry never reaches the
// state machine: the state's applied index could then not be compared with a snapshot's index.
func (t *Term) barrier(ctx context.Context) error {
	return t.commit(ctx, &fsmpb.Command{Op: &fsmpb.Command_Barrier{Barrier: &fsmpb.Barrier{}}})
}

// beginTimeline commits the start of a new timeline: a stretch of the log with a random ID, which
// lets a forked history be detected (see fsm.Relation). Before feature level 2 it does nothing.
func (t *Term) beginTimeline(ctx context.Context) error {
	if t.node.state.FeatureLevel() < feature.Level2 {
		return nil
	}
	drawn := t.node.state.NewTimeline(time.Now())
	return t.commit(ctx, &fsmpb.Command{Op: &fsmpb.Command_BeginTimeline{BeginTimeline: drawn}})
}

// commit proposes cmd repeatedly until it succeeds or ctx ends, so cmd must be safe to apply twice.
func (t *Term) commit(ctx context.Context, cmd *fsmpb.Command) error {
	for {
		if _, err := t.Propose(ctx, cmd); err == nil {
			return nil
		}
		if err := backoff.Sleep(ctx, pingPause); err != nil {
			return err
		}
	}
}

// Propose sets cmd's term and time, commits it, and returns its result. The error is the one with
// which the state machine rejected the command, NotLeader if the command had no effect, or
// Unavailable if the command may have taken effect or may still do so.
func (t *Term) Propose(ctx context.Context, cmd *fsmpb.Command) (*fsmpb.Result, error) {
	if err := t.checkLevel(cmd); err != nil {
		return nil, err
	}
	cmd.Term, cmd.NowMs = t.number, time.Now().UnixMilli()
	data, err := encodeCommand(cmd)
	if err != nil {
		return nil, err
	}
	var future raft.ApplyFuture
	err = t.await(ctx, func() raft.Future {
		var err error
		future, err = t.node.apply(data)
		return resolved{err}
	})
	if err != nil {
		return nil, err
	}
	switch response := future.Response().(type) {
	case *fsmpb.Result:
		if response != nil {
			return response, response.Err()
		}
	case error:
		return nil, response
	}
	// The command was logged in a later term than it was made in, so the state machine ignored it.
	return nil, t.node.NotLeader()
}

// await calls start, which appends to the Raft log, and waits until the returned future is resolved
// or ctx ends.
func (t *Term) await(ctx context.Context, start func() raft.Future) error {
	select {
	case <-t.over:
		return t.node.NotLeader()
	default:
	}
	done := make(chan error, 1)
	t.node.futures.Go(func() { done <- start().Error() })
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-done:
		switch {
		case err == nil:
			return nil
		case errors.Is(err, raft.ErrNotLeader):
			return t.node.NotLeader()
		}
		return errcode.Unavailable.Errorf("namenode %s could not finish the change: %v", t.node.self.Name, err)
	}
}

// Confirm returns nil if this node was still the leader at some moment after
// the call began. A read of the state that follows it is linearizable, since a
// change is acknowledged only once the leader's own state has it.
func (t *Term) Confirm(ctx context.Context) error {
	if !t.readIndex.confirm(ctx, t.voters(t.node.self.RaftId)) || t.node.raft.CurrentTerm() != t.number {
		return t.node.NotLeader()
	}
	return nil
}

// ping sends a member a heartbeat of this term. It reports whether the member
// accepted it, and the last index in its log.
func (t *Term) ping(id raft.ServerID) (lastLog uint64, ok bool) {
	self := []byte(t.node.self.RaftId)
	req := raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: self, Addr: self},
		Term:      t.number,
	}
	var resp raft.AppendEntriesResponse
	err := t.node.transport.AppendEntries(id, raft.ServerAddress(id), &req, &resp)
	return resp.LastLog, err == nil && resp.Success
}

package raftnode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// compareAfter is how long a namenode must have heard from no peer before it compares histories
	// with its peers. It is longer than a failover, because comparing with a frozen leader would
	// prolong the failover by compareTimeout.
	compareAfter   = 5 * time.Second
	compareTimeout = 2 * time.Second
)

// A forkGuard protects a namenode from peers whose directories were rolled back to an old copy.
// Raft assumes that a voter never forgets an entry or a vote. Two voters that have forgotten can
// elect a leader that lacks committed entries, and that leader would overwrite the only log that
// has them. So the guard
//
//   - denies a vote to a candidate that lacks entries which some peer has applied, so that a
//     namenode that was not rolled back wins and brings the others up to date;
//   - stops this namenode, with its log intact, if a leader is nevertheless on the other side of a
//     fork.
//
// Neither rule rejects anything that Raft allows as long as no voter has been rolled back. A
// forkGuard is used by one goroutine.
type forkGuard struct {
	node      *Node
	lastHeard time.Time
	committed uint64          // the highest index that a peer on this side of any fork has applied
	diverged  map[string]bool // the Raft IDs of the peers whose history has forked from this one
}

// admit returns an error if a peer's request must not reach Raft.
func (g *forkGuard) admit(request raft.RPC) error {
	r := g.node.transport.raft.Load()
	if leads := r != nil && r.State() == raft.Leader; !leads && time.Since(g.lastHeard) > compareAfter {
		g.compareWithPeers()
	}
	g.lastHeard = time.Now()
	switch req := request.Command.(type) {
	case *raft.RequestPreVoteRequest:
		return g.checkCandidate(string(req.ID), req.LastLogIndex)
	case *raft.RequestVoteRequest:
		return g.checkCandidate(string(req.ID), req.LastLogIndex)
	case *raft.AppendEntriesRequest:
		return g.checkLeader(string(req.ID), req.Term, req.Entries)
	case *raft.InstallSnapshotRequest:
		return g.checkLeader(string(req.ID), req.Term, nil)
	}
	return nil
}

// compareWithPeers asks the other members for their positions, and records the highest applied
// index and which members are on the other side of a fork.
func (g *forkGuard) compareWithPeers() {
	n := g.node
	members, _ := n.Namenodes() // Node.Lead reports a failed state machine, so ignore the error
	g.committed, g.diverged = 0, map[string]bool{}
	for _, answer := range n.askPeers(members) {
		if !isMember(members, answer.GetRaftId()) {
			continue
		}
		// Use both the peer's comparison of the two histories and this namenode's own, because only
		// the namenode that has begun more timelines is sure to see a fork.
		relation, _ := fsm.Read(n.state, func(v *fsm.View) fsm.Relation { return v.Compare(answer.Position) })
		if answer.Diverged || relation == fsm.Diverged {
			g.diverged[answer.RaftId] = true
		} else {
			g.committed = max(g.committed, answer.Position.GetIndex())
		}
	}
}

// askPeers calls ComparePosition at every address where one of members might be. The result has nil
// for an address that does not answer.
func (n *Node) askPeers(members []*fspb.Namenode) []*fspb.ComparePositionResponse {
	var addrs []string
	for _, m := range members {
		addrs = append(addrs, n.addrs(m.RaftId)...)
	}
	slices.Sort(addrs)
	addrs = slices.DeleteFunc(slices.Compact(addrs), func(addr string) bool { return addr == n.self.Addr })

	ctx, cancel := context.WithTimeout(n.peers.ctx, compareTimeout)
	defer cancel()
	req := &fspb.ComparePositionRequest{Position: n.state.Position()}
	answers := make([]*fspb.ComparePositionResponse, len(addrs))
	var asking sync.WaitGroup
	for i, addr := range addrs {
		asking.Go(func() {
			if conn, err := rpc.Dial(addr, n.cfg.Secret); err == nil {
				defer conn.Close()
				answers[i], _ = fspb.NewClusterServiceClient(conn).ComparePosition(ctx, req)
			}
		})
	}
	asking.Wait()
	return answers
}

func (g *forkGuard) checkCandidate(id string, lastIndex uint64) error {
	switch {
	case g.diverged[id]:
		return errors.New("the histories of the candidate and the voter have forked; see the runbook")
	case lastIndex < g.committed:
		return fmt.Errorf("the candidate's log ends at entry %d, and entry %d is committed", lastIndex, g.committed)
	}
	return nil
}

func (g *forkGuard) checkLeader(id string, term uint64, entries []*raft.Log) error {
	s := g.node.storage
	// A deposed leader may send entries that were never committed. Those are no sign of a fork, and
	// Raft rejects them by their term. The current term is read after the applied index, so that it is
	// at least the term of every applied entry.
	applied := s.state.Applied()
	if term < s.log.CurrentTerm() {
		return nil
	}
	contradicts := func(e *raft.Log) bool { return e.Index <= applied && s.contradicts(e) }
	if !g.diverged[id] && !slices.ContainsFunc(entries, contradicts) {
		return nil
	}
	g.diverged[id] = true
	return s.state.Fail(errcode.Fenced.Errorf(`%s holds changes that the leading namenode lacks, so a directory `+
		`was rolled back; if this one was, empty it to have it join afresh; `+
		`otherwise stop every daemon, empty the directories that were, and run "tusk recover"`, s.dir))
}

// contradicts reports whether e differs from the entry that was applied at its index.
func (s *storage) contradicts(e *raft.Log) bool {
	if snapshot := s.snapshots.Latest(); snapshot != nil && e.Index <= snapshot.Index {
		return e.Term > snapshot.Term
	}
	var own raft.Log
	// An entry that was corrupted in transit is no evidence of a fork; raftLog.StoreLogs rejects it.
	return checkEntry(e) == nil && s.log.GetLog(e.Index, &own) == nil &&
		(own.Term != e.Term || !bytes.Equal(own.Data, e.Data))
}

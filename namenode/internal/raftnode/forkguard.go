package raftnode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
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

var errForked = errors.New("the histories of the candidate and the voter have forked; see the runbook")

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
// For its part, a candidate asks for no vote across a fork; see Node.checkVoter. None of these rules
// rejects anything that Raft allows as long as no voter has been rolled back. A forkGuard is used by
// one goroutine.
type forkGuard struct {
	node      *Node
	lastHeard time.Time
	committed uint64          // the highest index applied by a peer whose history has not forked from this one
	diverged  map[string]bool // the Raft IDs of the peers whose history has forked from this one
	// comparedTerm is the latest Raft term whose leader has been checked for a log that has forked from this namenode's.
	comparedTerm uint64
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
		g.compareWithLeader(string(req.ID), req.Term)
		return g.checkLeader(string(req.ID), req.Term, req.Entries)
	case *raft.InstallSnapshotRequest:
		g.compareWithLeader(string(req.ID), req.Term)
		return g.checkLeader(string(req.ID), req.Term, nil)
	}
	return nil
}

// compareWithPeers asks the other members how far their Raft logs have been applied. It records which members' logs
// have forked from this namenode's, and the highest applied index among the rest.
func (g *forkGuard) compareWithPeers() {
	n := g.node
	// Reading the members fails only if the state machine has failed. That error can be ignored
	// here, because Node.Lead returns it and so stops the namenode.
	members, _ := n.Namenodes()
	g.committed, g.diverged = 0, map[string]bool{}
	var addrs []string
	for _, m := range members {
		addrs = append(addrs, n.addrs(m.RaftId)...)
	}
	ctx, cancel := context.WithTimeout(n.peers.ctx, compareTimeout)
	defer cancel()
	for answer := range n.comparePositions(ctx, addrs) {
		if !isMember(members, answer.GetRaftId()) {
			continue
		}
		if n.showsFork(answer) {
			g.diverged[answer.RaftId] = true
		} else {
			g.committed = max(g.committed, answer.Position.GetIndex())
		}
	}
}

// compareWithLeader checks whether the Raft log of each new term's leader has forked from this namenode's, before
// any of that leader's entries are stored. The leader may have been down when compareWithPeers last ran.
func (g *forkGuard) compareWithLeader(id string, term uint64) {
	if term <= g.comparedTerm {
		return
	}
	g.comparedTerm = term
	if g.node.forkedFrom(id) {
		g.diverged[id] = true
	}
}

// showsFork reports whether the peer that gave answer has a log history that has forked from this
// namenode's. It uses both the peer's comparison of the two histories and this namenode's own,
// because only the namenode that has begun more timelines (one for each leader; see fsm.Relation)
// is sure to see a fork.
func (n *Node) showsFork(answer *fspb.ComparePositionResponse) bool {
	relation, _ := fsm.Read(n.state, func(v *fsm.View) fsm.Relation { return v.Compare(answer.Position) })
	return answer.Diverged || relation == fsm.Diverged
}

// forkedFrom asks the member id whether its Raft log has forked from this namenode's. The two logs may have used
// one term for different entries. Raft would take those for the same entries, and a follower's state would silently
// differ from its leader's. A member that does not answer in time counts as not forked, so that the question never
// stalls an election.
func (n *Node) forkedFrom(id string) bool {
	ctx, cancel := context.WithTimeout(n.peers.ctx, electionTimeout/2)
	defer cancel()
	for answer := range n.comparePositions(ctx, n.addrs(id)) {
		if answer.RaftId == id {
			return n.showsFork(answer)
		}
	}
	return false
}

// checkVoter returns an error if the history of the member id has forked from this namenode's, in
// which case this namenode must not ask that member for its vote.
func (n *Node) checkVoter(id raft.ServerID) error {
	if n.forkedFrom(string(id)) {
		return errForked
	}
	return nil
}

// comparePositions calls ComparePosition at each of addrs at once, and yields the answers as they
// arrive. Ending the loop early cancels the remaining calls.
func (n *Node) comparePositions(ctx context.Context, addrs []string) iter.Seq[*fspb.ComparePositionResponse] {
	addrs = slices.Compact(slices.Sorted(slices.Values(addrs)))
	addrs = slices.DeleteFunc(addrs, func(addr string) bool { return addr == n.self.Addr })
	return func(yield func(*fspb.ComparePositionResponse) bool) {
		var asking sync.WaitGroup
		defer asking.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		req := &fspb.ComparePositionRequest{Position: n.state.Position()}
		answers := make(chan *fspb.ComparePositionResponse, len(addrs))
		for _, addr := range addrs {
			asking.Go(func() {
				var answer *fspb.ComparePositionResponse
				if conn, err := rpc.Dial(addr, n.cfg.Secret); err == nil {
					defer conn.Close()
					answer, _ = fspb.NewClusterServiceClient(conn).ComparePosition(ctx, req)
				}
				answers <- answer
			})
		}
		for range addrs {
			if answer := <-answers; answer != nil && !yield(answer) {
				return
			}
		}
	}
}

func (g *forkGuard) checkCandidate(id string, lastIndex uint64) error {
	switch {
	case g.diverged[id]:
		return errForked
	case lastIndex < g.committed:
		return fmt.Errorf("the candidate's log ends at entry %d, and entry %d is committed", lastIndex, g.committed)
	}
	return nil
}

func (g *forkGuard) checkLeader(id string, term uint64, entries []*raft.Log) error {
	s := g.node.storage
	// A deposed leader may send entries that were never committed. Those are no sign of a fork, and
	// Raft rejects them by their term. The current term is read after the applied index, so that it is
	// at least the term of every applied entry. A leader across a fork is not deposed by a later term,
	// because each side of the fork counts its own terms.
	applied := s.state.Applied()
	if term < s.log.CurrentTerm() && !g.diverged[id] {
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

package raftnode

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/backoff"
)

// pingPause is the pause before pinging a member again after a failed ping.
const pingPause = 50 * time.Millisecond

// A readIndex confirms leadership for linearizable reads, as in the ReadIndex protocol of the Raft
// thesis (section 6.4): a read may proceed once a majority has acknowledged a heartbeat that was
// sent after the read began. hashicorp/raft's VerifyLeader is not used, because it counts
// non-voters, and replies to heartbeats that were sent before the read began; either can confirm a
// leader that has been deposed.
//
// Each read gets the next request number. At most one ping to each member is in flight, and its
// acknowledgement confirms all requests that were made before the ping was sent.
type readIndex struct {
	term    context.Context
	ping    func(raft.ServerID) bool
	pingers *sync.WaitGroup

	mu          sync.Mutex
	lastRequest uint64
	confirmed   map[raft.ServerID]uint64 // the number of the last read request that each member has confirmed
	pinging     map[raft.ServerID]bool
	answered    chan struct{} // closed and replaced each time that a ping ends
}

func newReadIndex(term context.Context, pingers *sync.WaitGroup, ping func(raft.ServerID) bool) *readIndex {
	return &readIndex{
		term: term, ping: ping, pingers: pingers,
		confirmed: map[raft.ServerID]uint64{}, pinging: map[raft.ServerID]bool{}, answered: make(chan struct{}),
	}
}

// confirm reports whether enough of the other voters to make a majority have
// accepted a ping sent after the call began.
func (ri *readIndex) confirm(ctx context.Context, others []raft.ServerID) bool {
	ri.mu.Lock()
	ri.lastRequest++
	request := ri.lastRequest
	ri.mu.Unlock()
	for {
		votes, answered := ri.poll(others, request)
		if 2*(1+votes) > 1+len(others) {
			return ri.term.Err() == nil
		}
		select {
		case <-answered:
		case <-ctx.Done():
			return false
		case <-ri.term.Done():
			return false
		}
	}
}

// poll counts the members that have confirmed this node's leadership for the read with the given
// request number, and pings each other member that has no ping in flight. The returned channel is
// closed when the next ping ends.
func (ri *readIndex) poll(others []raft.ServerID, request uint64) (votes int, answered <-chan struct{}) {
	ri.mu.Lock()
	defer ri.mu.Unlock()
	for _, id := range others {
		switch upTo := ri.lastRequest; {
		case ri.confirmed[id] >= request:
			votes++
		case !ri.pinging[id] && ri.term.Err() == nil:
			ri.pinging[id] = true
			ri.pingers.Go(func() { ri.sendPing(id, upTo) })
		}
	}
	return votes, ri.answered
}

// sendPing pings a member. If the member acknowledges, sendPing records that it has confirmed this
// node's leadership for all reads with request numbers up to upTo.
func (ri *readIndex) sendPing(id raft.ServerID, upTo uint64) {
	ok := ri.ping(id)
	if !ok {
		_ = backoff.Sleep(ri.term, pingPause)
	}
	ri.mu.Lock()
	defer ri.mu.Unlock()
	if ri.pinging[id] = false; ok {
		ri.confirmed[id] = upTo
	}
	close(ri.answered)
	ri.answered = make(chan struct{})
}

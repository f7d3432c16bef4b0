package raftnode

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/backoff"
)

// pingPause spaces the pings to a member that does not accept them.
const pingPause = 50 * time.Millisecond

// A quorum confirms leadership for reads. Raft's own VerifyLeader would do,
// except that it counts non-voters, and replies to heartbeats sent before the
// read began; either can confirm a leader that has been deposed.
//
// Each read takes a ticket. A member has one ping in flight at most, and the
// answer covers all tickets taken before it was sent.
type quorum struct {
	term    context.Context
	ping    func(raft.ServerID) bool
	pingers *sync.WaitGroup

	mu       sync.Mutex
	ticket   uint64
	covered  map[raft.ServerID]uint64
	pinging  map[raft.ServerID]bool
	answered chan struct{} // closed and replaced at each answer
}

func newQuorum(term context.Context, pingers *sync.WaitGroup, ping func(raft.ServerID) bool) *quorum {
	return &quorum{
		term: term, ping: ping, pingers: pingers,
		covered: map[raft.ServerID]uint64{}, pinging: map[raft.ServerID]bool{}, answered: make(chan struct{}),
	}
}

// confirm reports whether enough of the other voters to make a majority have
// accepted a ping sent after the call began.
func (q *quorum) confirm(ctx context.Context, others []raft.ServerID) bool {
	q.mu.Lock()
	q.ticket++
	ticket := q.ticket
	q.mu.Unlock()
	for {
		votes, answered := q.poll(others, ticket)
		if 2*(1+votes) > 1+len(others) {
			return q.term.Err() == nil
		}
		select {
		case <-answered:
		case <-ctx.Done():
			return false
		case <-q.term.Done():
			return false
		}
	}
}

// poll counts the members that have covered a ticket, and pings the idle ones
// that have not.
func (q *quorum) poll(others []raft.ServerID, ticket uint64) (votes int, answered <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, id := range others {
		switch covers := q.ticket; {
		case q.covered[id] >= ticket:
			votes++
		case !q.pinging[id] && q.term.Err() == nil:
			q.pinging[id] = true
			q.pingers.Go(func() { q.ask(id, covers) })
		}
	}
	return votes, q.answered
}

func (q *quorum) ask(id raft.ServerID, covers uint64) {
	ok := q.ping(id)
	if !ok {
		_ = backoff.Sleep(q.term, pingPause)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pinging[id] = false; ok {
		q.covered[id] = covers
	}
	close(q.answered)
	q.answered = make(chan struct{})
}

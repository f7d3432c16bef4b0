package raftnode

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// memberPollTimeout is how long a member has to answer a ping and show that it has caught up.
	memberPollTimeout = time.Second
	// maxFollowerLag is how many entries a member may lack and still count as caught up.
	maxFollowerLag = 8 * maxBatch
	// handOverTimeout allows for one poll of the members and two elections.
	handOverTimeout = memberPollTimeout + 3*electionTimeout
)

// voters returns the Raft IDs of all voters other than except.
func (t *Term) voters(except string) (ids []raft.ServerID) {
	for _, s := range t.node.servers() {
		if s.Suffrage == raft.Voter && string(s.ID) != except {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// caughtUpMembers pings members, and returns the first want of them that answer and have caught up
// with the log. It returns fewer after memberPollTimeout.
func (t *Term) caughtUpMembers(ctx context.Context, members []raft.ServerID, want int) (caughtUp []raft.ServerID) {
	ctx, cancel := context.WithTimeout(ctx, memberPollTimeout)
	defer cancel()
	end, answers := t.node.raft.LastIndex(), make(chan raft.ServerID, len(members))
	for _, id := range members {
		t.node.pingers.Go(func() {
			if string(id) != t.node.self.RaftId {
				if last, ok := t.ping(id); !ok || last+maxFollowerLag < end {
					id = ""
				}
			}
			answers <- id
		})
	}
	for i := 0; i < len(members) && len(caughtUp) < want; i++ {
		select {
		case id := <-answers:
			if id != "" {
				caughtUp = append(caughtUp, id)
			}
		case <-ctx.Done():
			return caughtUp
		}
	}
	return caughtUp
}

// HandOver transfers leadership, and returns once another member leads, or at once if there is no
// other voter. It chooses the successor itself, because Raft might choose a member that is down.
func (t *Term) HandOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	r, others := t.node.raft, t.voters(t.node.self.RaftId)
	for len(others) > 0 && t.node.Leader() == "" {
		if r.State() == raft.Leader {
			caughtUp := t.caughtUpMembers(ctx, others, 1)
			if len(caughtUp) == 0 {
				return errcode.Unavailable.Errorf("no other namenode is fit to lead")
			}
			// The error from the leadership transfer is ignored, because only learning of a new
			// leader shows that the transfer worked.
			transfer := func() raft.Future { return r.LeadershipTransferToServer(caughtUp[0], raft.ServerAddress(caughtUp[0])) }
			_ = t.await(ctx, transfer)
		}
		if backoff.Sleep(ctx, 5*time.Millisecond) != nil {
			return errcode.Unavailable.Errorf("no other namenode took the lead")
		}
	}
	return nil
}

// Remove removes a namenode from the cluster, unless the remaining voters could not form a quorum.
// If asked to remove itself, the leader transfers leadership and returns NotLeader, so that the
// caller retries at the new leader.
func (t *Term) Remove(ctx context.Context, raftID string) error {
	t.membershipMu.Lock()
	defer t.membershipMu.Unlock()
	rest, id := t.voters(raftID), raft.ServerID(raftID)
	if len(rest) == 0 {
		return errcode.Invalid.Errorf("it is the only namenode; add another first")
	}
	need := len(rest)/2 + 1
	if caughtUp := t.caughtUpMembers(ctx, rest, need); len(caughtUp) < need {
		return errcode.Invalid.Errorf("the other namenodes would have no quorum: it takes %d of the %d, and %d can "+
			"serve; start or remove those that are down first", need, len(rest), len(caughtUp))
	}
	if raftID == t.node.self.RaftId {
		return cmp.Or(t.HandOver(ctx), t.node.NotLeader())
	}
	// The namenode's row in the state is deleted last, so that an interrupted removal can be requested
	// again.
	if slices.ContainsFunc(t.node.servers(), func(s raft.Server) bool { return s.ID == id }) {
		if err := t.await(ctx, func() raft.Future { return t.node.raft.RemoveServer(id, 0, enqueueTimeout) }); err != nil {
			return err
		}
	}
	op := &fsmpb.Command_RemoveNamenode{RemoveNamenode: &fspb.RemoveNamenodeRequest{RaftId: raftID}}
	_, err := t.Propose(ctx, &fsmpb.Command{Op: op})
	return err
}

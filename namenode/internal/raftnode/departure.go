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
	// rollCallTimeout is how long a member has to show that it is well.
	rollCallTimeout = time.Second
	// maxFitLag is how many entries a member may lack, and still catch up at once.
	maxFitLag = 8 * maxBatch
	// handOverTimeout allows for a roll call and two elections.
	handOverTimeout = rollCallTimeout + 3*electionTimeout
)

// voters returns all but one.
func (t *Term) voters(except string) (ids []raft.ServerID) {
	for _, s := range t.node.servers() {
		if s.Suffrage == raft.Voter && string(s.ID) != except {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// rollCall returns the first members to answer and show that they have caught
// up, until it has as many as it wants.
func (t *Term) rollCall(ctx context.Context, members []raft.ServerID, want int) (fit []raft.ServerID) {
	ctx, cancel := context.WithTimeout(ctx, rollCallTimeout)
	defer cancel()
	end, answers := t.node.raft.LastIndex(), make(chan raft.ServerID, len(members))
	for _, id := range members {
		t.node.pingers.Go(func() {
			if string(id) != t.node.self.RaftId {
				if last, ok := t.ping(id); !ok || last+maxFitLag < end {
					id = ""
				}
			}
			answers <- id
		})
	}
	for i := 0; i < len(members) && len(fit) < want; i++ {
		select {
		case id := <-answers:
			if id != "" {
				fit = append(fit, id)
			}
		case <-ctx.Done():
			return fit
		}
	}
	return fit
}

// HandOver returns once another member leads, or at once if there is no other.
// Raft's own choice of successor would as soon be a member that is down.
func (t *Term) HandOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	r, others := t.node.raft, t.voters(t.node.self.RaftId)
	for len(others) > 0 && t.node.Leader() == "" {
		if r.State() == raft.Leader {
			fit := t.rollCall(ctx, others, 1)
			if len(fit) == 0 {
				return errcode.Unavailable.Errorf("no other namenode is fit to lead")
			}
			// Whatever it returns, only the next leader's name shows success.
			_ = t.await(ctx, func() raft.Future { return r.LeadershipTransferToServer(fit[0], raft.ServerAddress(fit[0])) })
		}
		if backoff.Sleep(ctx, 5*time.Millisecond) != nil {
			return errcode.Unavailable.Errorf("no other namenode took the lead")
		}
	}
	return nil
}

// Remove ends a namenode's membership, unless that would cost the quorum. Asked
// to remove itself, the leader hands over and leaves it to the next.
func (t *Term) Remove(ctx context.Context, raftID string) error {
	t.admitting.Lock()
	defer t.admitting.Unlock()
	rest, id := t.voters(raftID), raft.ServerID(raftID)
	if len(rest) == 0 {
		return errcode.Invalid.Errorf("it is the only namenode; add another first")
	}
	need := len(rest)/2 + 1
	if fit := t.rollCall(ctx, rest, need); len(fit) < need {
		return errcode.Invalid.Errorf("the other namenodes would have no quorum: it takes %d of the %d, and %d can serve; start or remove those that are down first", need, len(rest), len(fit))
	}
	if raftID == t.node.self.RaftId {
		return cmp.Or(t.HandOver(ctx), t.node.NotLeader())
	}
	// The record goes last, so that a removal that is cut short can be asked for again.
	if slices.ContainsFunc(t.node.servers(), func(s raft.Server) bool { return s.ID == id }) {
		if err := t.await(ctx, func() raft.Future { return t.node.raft.RemoveServer(id, 0, enqueueTimeout) }); err != nil {
			return err
		}
	}
	_, err := t.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_RemoveNamenode{RemoveNamenode: &fspb.RemoveNamenodeRequest{RaftId: raftID}}})
	return err
}

package raftnode

import (
	"context"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// checkIdentity fails if starting, a namenode whose directory is not empty, runs on another
// member's directory or on a copy of that directory. A member may change its name or address, but
// recording it under another member's name would remove that member, and two voters with one Raft
// ID could vote twice in a term.
//
// Each namenode runs this check on itself before it starts Raft. The leader, whose list of members
// is current, runs the check again when the namenode joins.
func (n *Node) checkIdentity(ctx context.Context, starting *fspb.Namenode, members []*fspb.Namenode) error {
	i := slices.IndexFunc(members, func(m *fspb.Namenode) bool { return m.RaftId == starting.GetRaftId() })
	if i < 0 {
		return nil
	}
	owner := members[i]
	nameTaken := slices.ContainsFunc(members, func(m *fspb.Namenode) bool {
		return m != owner && m.Name == starting.Name
	})
	switch {
	case nameTaken:
		return errcode.Fenced.Errorf("namenode %s was started on the directory of %s, or on a copy of it; "+
			"put its own directory back, or give it an empty one to have it join afresh", starting.Name, owner.Name)
	case owner.Addr != starting.Addr && n.isRunning(ctx, owner):
		return errcode.Fenced.Errorf("namenode %s has the identity of %s, which is running at %s, so one's directory is "+
			"a copy of the other's; empty the copy to have it join afresh", starting.Name, owner.Name, owner.Addr)
	}
	return nil
}

// isRunning reports whether a process answers at a member's address, with its Raft ID, and advertises that address.
// A namenode that now advertises another address may still be reached at its old one.
func (n *Node) isRunning(ctx context.Context, member *fspb.Namenode) bool {
	status := n.statusOf(ctx, member, handshakeTimeout)
	return status != nil && slices.ContainsFunc(status.Namenodes, func(m *fspb.Namenode) bool {
		return m.RaftId == member.RaftId && m.Addr == member.Addr
	})
}

package raftnode

import (
	"context"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// checkIdentity fails if claimant, a namenode with a directory that is not empty, runs on the directory of another
// member or on a copy of it. A member may change its name or address, but recording it under another member's name
// would remove that member, and two voters with one Raft ID could vote twice in a term.
//
// A namenode checks itself before it starts Raft. The leader, whose list of members is current, checks it again.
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
	conn, err := rpc.Dial(member.Addr, n.cfg.Secret)
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	status, _ := fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
	return status.GetRaftId() == member.RaftId && slices.ContainsFunc(status.Namenodes, func(m *fspb.Namenode) bool {
		return m.RaftId == member.RaftId && m.Addr == member.Addr
	})
}

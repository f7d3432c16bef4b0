package raftnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// membershipCheckEvery is how often a namenode checks that it is still a member of the cluster.
const membershipCheckEvery = time.Second

// MaintainMembership makes this namenode a voter, recorded at its current addresses, and keeps
// checking that it still is one until ctx ends. It fails if the cluster rejects a namenode that has
// never been a member, or has removed this namenode. After any other error an existing member keeps
// trying, since it can serve in the meantime.
func (n *Node) MaintainMembership(ctx context.Context) error {
	pace := backoff.Backoff{Min: 20 * time.Millisecond, Max: 5 * time.Second}
	for leaderless := 0; ctx.Err() == nil; {
		// A namenode that was removed while it was down notices only that no leader contacts it, so it
		// asks to join again.
		if _, leader := n.raft.LeaderWithID(); leader == "" {
			leaderless++
		} else {
			leaderless = 0
		}
		cluster := n.storage.clusterID()
		if cluster == "" && n.IsVoter() {
			// This namenode has bootstrapped, but has not yet applied Genesis, the first command,
			// which sets the cluster ID. A join request without a cluster ID would make it look
			// like an empty namenode.
			_ = pace.Wait(ctx)
			continue
		}
		var err error
		if !n.isRecordedVoter() || leaderless > 2 {
			err = n.join(ctx, cluster)
		}
		switch {
		case err == nil || ctx.Err() != nil:
			_ = backoff.Sleep(ctx, membershipCheckEvery)
		case errors.Is(err, errcode.Fenced):
			return err
		case cluster == "" && !errors.Is(err, errcode.Unavailable):
			return fmt.Errorf("join the cluster at %s: %w", strings.Join(n.cfg.Addrs, ", "), err)
		default:
			n.cfg.Log.Warn("cannot join the cluster yet", "error", err)
			_ = pace.Wait(ctx)
		}
	}
	return nil
}

func (n *Node) isRecordedVoter() bool {
	// Reading the members fails only if the state machine has failed. That error can be ignored
	// here, because Node.Lead returns it and so stops the namenode.
	recorded, _ := fsm.Read(n.state, (*fsm.View).Namenodes)
	return n.IsVoter() && slices.ContainsFunc(recorded, func(m *fspb.Namenode) bool { return proto.Equal(m, n.self) })
}

func (n *Node) join(ctx context.Context, cluster string) error {
	// An existing member sends the join request to itself first. If it is not the leader, its
	// NotLeader reply names the leader of its own cluster.
	var addrs []string
	if n.IsVoter() {
		addrs = append(addrs, n.self.Addr)
	}
	addrs = append(addrs, n.cfg.Addrs...)
	// Reading the members fails only if the state machine has failed. That error can be ignored
	// here, because Node.Lead returns it and so stops the namenode.
	members, _ := n.Namenodes()
	for _, m := range members {
		addrs = append(addrs, m.Addr)
	}
	conn, err := failover.Dial(addrs, n.cfg.Secret)
	if err != nil {
		return err
	}
	_, err = fspb.NewClusterServiceClient(conn).Join(ctx, &fspb.JoinRequest{
		Node: n.self, ClusterId: cluster, Era: n.state.RestoreEpoch(), KnownFeatureLevel: uint32(n.KnownLevel()),
	})
	return errors.Join(err, conn.Close())
}

// Admit handles a join request. It makes an empty namenode a voter, replacing any member that has
// the same name, or records an existing member's new addresses. It is safe to repeat after a
// failure.
func (t *Term) Admit(ctx context.Context, req *fspb.JoinRequest) error {
	t.membershipMu.Lock()
	defer t.membershipMu.Unlock()
	if err := t.checkJoinerLevel(req); err != nil {
		return err
	}
	joiner := req.Node
	if err := t.checkJoiner(ctx, joiner, req.ClusterId == ""); err != nil {
		return err
	}
	recorded, err := t.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_SetNamenode{SetNamenode: joiner}})
	if err != nil {
		return err
	}
	r, id := t.node.raft, raft.ServerID(joiner.RaftId)
	if !slices.Contains(t.node.servers(), raft.Server{Suffrage: raft.Voter, ID: id, Address: raft.ServerAddress(id)}) {
		// The namenode catches up as a non-voter first, because a lagging voter could hold up every write.
		addNonvoter := func() raft.Future { return r.AddNonvoter(id, raft.ServerAddress(id), 0, enqueueTimeout) }
		if err := t.await(ctx, addNonvoter); err != nil {
			return err
		}
		if err := t.awaitLog(ctx, id, recorded.Index); err != nil {
			return err
		}
		if err := t.evictReplaced(ctx); err != nil {
			return err
		}
		addVoter := func() raft.Future { return r.AddVoter(id, raft.ServerAddress(id), 0, enqueueTimeout) }
		if err := t.await(ctx, addVoter); err != nil {
			return err
		}
	}
	t.node.cfg.Log.Info("namenode joined", "name", joiner.Name, "addr", joiner.Addr)
	return nil
}

// checkJoiner rejects a joining namenode that has been removed from the cluster, that the leader
// cannot reach, or that would replace a running member of the same name.
func (t *Term) checkJoiner(ctx context.Context, joiner *fspb.Namenode, empty bool) error {
	if err := t.Confirm(ctx); err != nil {
		return err
	}
	members, err := t.node.Namenodes()
	if err != nil {
		return err
	}
	// A namenode is recorded as a member before it is sent any entry. So a namenode that knows its
	// cluster's ID but is not recorded must have been removed.
	if !empty && !isMember(members, joiner.GetRaftId()) {
		return errcode.Fenced.Errorf("namenode %s has been removed from the cluster, or replaced; "+
			"empty its directory to have it join afresh", joiner.GetName())
	}
	if !empty {
		if err := t.node.checkIdentity(ctx, joiner, members); err != nil {
			return err
		}
	}
	if err := t.node.peers.probe(joiner.GetRaftId(), joiner.GetAddr()); err != nil {
		return errcode.Unavailable.Errorf("the leader cannot reach namenode %s at %s: %v",
			joiner.GetName(), joiner.GetAddr(), err)
	}
	for _, m := range members {
		if m.Name == joiner.Name && m.RaftId != joiner.RaftId && t.node.peers.probe(m.RaftId, m.Addr) == nil {
			return errcode.Exists.Errorf("a namenode named %s is running at %s; stop it, or choose another name", m.Name, m.Addr)
		}
	}
	return nil
}

// awaitLog waits until a member's log reaches index. It fails if the member stops answering.
func (t *Term) awaitLog(ctx context.Context, id raft.ServerID, index uint64) error {
	pace := backoff.Backoff{Min: 2 * time.Millisecond, Max: 100 * time.Millisecond}
	for {
		last, ok := t.ping(id)
		if !ok {
			return errcode.Unavailable.Errorf("the namenode stopped answering while it caught up")
		}
		if last >= index {
			return nil
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
}

// evictReplaced removes from Raft's configuration the namenodes that the replicated state no longer lists, such as
// one that a new namenode of the same name has replaced.
func (t *Term) evictReplaced(ctx context.Context) error {
	members, err := t.node.Namenodes()
	for _, s := range t.node.servers() {
		if err == nil && !isMember(members, string(s.ID)) {
			err = t.await(ctx, func() raft.Future { return t.node.raft.RemoveServer(s.ID, 0, enqueueTimeout) })
		}
	}
	return err
}

// isMember reports whether one of members has the given Raft ID.
func isMember(members []*fspb.Namenode, raftID string) bool {
	return slices.ContainsFunc(members, func(m *fspb.Namenode) bool { return m.RaftId == raftID })
}

// statusOf calls Status at a member's recorded address. It returns nil if nothing answers within
// timeout, or if the namenode that answers has another Raft ID.
func (n *Node) statusOf(ctx context.Context, member *fspb.Namenode, timeout time.Duration) *fspb.StatusResponse {
	conn, err := rpc.Dial(member.Addr, n.cfg.Secret)
	if err != nil {
		return nil
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	status, err := fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
	if err != nil || status.RaftId != member.RaftId {
		return nil
	}
	return status
}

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
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// enrollEvery is how often a member checks that it still is one.
const enrollEvery = time.Second

// Enroll has the cluster take this node as a voter at its present addresses, and
// watches over that until ctx ends. It fails if the cluster turns away a node
// that has never been a member, or has removed this one. After any other refusal
// a member keeps trying, since it can serve meanwhile.
func (n *Node) Enroll(ctx context.Context) error {
	pace := backoff.Backoff{Min: 20 * time.Millisecond, Max: 5 * time.Second}
	for leaderless := 0; ctx.Err() == nil; {
		// One that was removed while it was away knows only that no leader calls.
		if _, leader := n.raft.LeaderWithID(); leader == "" {
			leaderless++
		} else {
			leaderless = 0
		}
		cluster := n.directory.clusterID()
		if cluster == "" && n.IsVoter() {
			_ = pace.Wait(ctx) // a founder that cannot name its cluster yet must not pass for empty
			continue
		}
		var err error
		if !n.enrolled() || leaderless > 2 {
			err = n.join(ctx, cluster)
		}
		switch {
		case err == nil || ctx.Err() != nil:
			_ = backoff.Sleep(ctx, enrollEvery)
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

func (n *Node) enrolled() bool {
	recorded, _ := fsm.Read(n.state, (*fsm.View).Namenodes) // Lead reports a failed state
	return n.IsVoter() && slices.ContainsFunc(recorded, func(m *fspb.Namenode) bool { return proto.Equal(m, n.self) })
}

func (n *Node) join(ctx context.Context, cluster string) error {
	// A member asks itself first, because it knows who leads its own cluster.
	var addrs []string
	if n.IsVoter() {
		addrs = append(addrs, n.self.Addr)
	}
	addrs = append(addrs, n.cfg.Addrs...)
	members, _ := n.Namenodes() // as in enrolled
	for _, m := range members {
		addrs = append(addrs, m.Addr)
	}
	conn, err := failover.Dial(addrs, n.cfg.Secret)
	if err != nil {
		return err
	}
	_, err = fspb.NewClusterServiceClient(conn).Join(ctx, &fspb.JoinRequest{Node: n.self, ClusterId: cluster, Era: n.state.Era(), KnownFeatureLevel: uint32(n.KnownLevel())})
	return errors.Join(err, conn.Close())
}

// Admit makes an empty namenode a voter, in place of any member of its name, or
// records a member's new addresses. It may be repeated after a failure.
func (t *Term) Admit(ctx context.Context, req *fspb.JoinRequest) error {
	t.admitting.Lock()
	defer t.admitting.Unlock()
	if err := t.checkJoinerLevel(req); err != nil {
		return err
	}
	joiner := req.Node
	if err := t.vet(ctx, joiner, req.ClusterId == ""); err != nil {
		return err
	}
	recorded, err := t.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_SetNamenode{SetNamenode: joiner}})
	if err != nil {
		return err
	}
	r, id := t.node.raft, raft.ServerID(joiner.RaftId)
	if !slices.Contains(t.node.servers(), raft.Server{Suffrage: raft.Voter, ID: id, Address: raft.ServerAddress(id)}) {
		// A voter that is still catching up could hold up every write.
		if err := t.await(ctx, func() raft.Future { return r.AddNonvoter(id, raft.ServerAddress(id), 0, enqueueTimeout) }); err != nil {
			return err
		}
		if err := t.awaitLog(ctx, id, recorded.Index); err != nil {
			return err
		}
		if err := t.evictReplaced(ctx); err != nil {
			return err
		}
		if err := t.await(ctx, func() raft.Future { return r.AddVoter(id, raft.ServerAddress(id), 0, enqueueTimeout) }); err != nil {
			return err
		}
	}
	t.node.cfg.Log.Info("namenode joined", "name", joiner.Name, "addr", joiner.Addr)
	return nil
}

// vet turns away a namenode that is a member no longer, that cannot be reached,
// or that would push out one that is running.
func (t *Term) vet(ctx context.Context, joiner *fspb.Namenode, empty bool) error {
	if err := t.Confirm(ctx); err != nil {
		return err
	}
	members, err := t.node.Namenodes()
	if err != nil {
		return err
	}
	// A namenode is listed before it is sent anything, so before it knows its cluster.
	if !empty && !slices.ContainsFunc(members, func(m *fspb.Namenode) bool { return m.RaftId == joiner.GetRaftId() }) {
		return errcode.Fenced.Errorf("namenode %s has been removed from the cluster, or replaced; empty its directory to have it join afresh", joiner.GetName())
	}
	if !empty {
		if err := t.node.checkIdentity(ctx, joiner, members); err != nil {
			return err
		}
	}
	if err := t.node.peers.probe(joiner.GetRaftId(), joiner.GetAddr()); err != nil {
		return errcode.Unavailable.Errorf("the leader cannot reach namenode %s at %s: %v", joiner.GetName(), joiner.GetAddr(), err)
	}
	for _, m := range members {
		if m.Name == joiner.Name && m.RaftId != joiner.RaftId && t.node.peers.probe(m.RaftId, m.Addr) == nil {
			return errcode.Exists.Errorf("a namenode named %s is running at %s; stop it, or choose another name", m.Name, m.Addr)
		}
	}
	return nil
}

// awaitLog waits until a member's log reaches an index, unless it goes away.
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

// evictReplaced removes from Raft the members that the state no longer lists.
func (t *Term) evictReplaced(ctx context.Context) error {
	members, err := t.node.Namenodes()
	for _, s := range t.node.servers() {
		listed := slices.ContainsFunc(members, func(m *fspb.Namenode) bool { return m.RaftId == string(s.ID) })
		if err == nil && !listed {
			err = t.await(ctx, func() raft.Future { return t.node.raft.RemoveServer(s.ID, 0, enqueueTimeout) })
		}
	}
	return err
}

// Package raftnode replicates a namenode's state machine with hashicorp/raft. It owns the running
// namenode's log, snapshots and state, its connections to its peers, membership changes and
// linearizable reads.
//
// Only the leader reads or changes the replicated state, and does so through a Term. A member is
// identified by its Raft ID alone, which lasts exactly as long as its log and its votes do;
// addresses are only hints for finding the member.
package raftnode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// electionTimeout is a trade-off between the time that a failover takes, which is one to three
	// times this long, and needless elections on a machine that jobs keep busy.
	electionTimeout = 700 * time.Millisecond
	maxBatch        = 256
	// drainTimeout is how long proposals in flight may delay a stop.
	drainTimeout = 2 * electionTimeout
)

// Config configures a Node.
type Config struct {
	Dir  string
	Self *fspb.Namenode // this namenode's name and addresses; its Raft ID is left unset
	// Listener accepts the Raft connections of other namenodes. The Node closes it.
	Listener net.Listener
	// Addrs is where namenodes may be found, besides their recorded addresses.
	Addrs  []string
	Secret auth.Secret
	// Bootstrap makes a namenode with an empty directory start a new cluster. The user Superuser
	// then owns the root directory.
	Bootstrap bool
	Superuser string
	// KnownLevel is the newest feature level that this namenode claims to know. Tests lower it to
	// stand in for an earlier release.
	KnownLevel feature.Level
	Snapshots  SnapshotPolicy
	Log        *slog.Logger
}

// A SnapshotPolicy says when the log is compacted.
type SnapshotPolicy struct {
	// Every one to two Intervals, Raft takes a snapshot if the log has grown by Threshold entries. The
	// last Trailing entries are kept for slow followers.
	Interval            time.Duration
	Threshold, Trailing uint64
}

// A Node is one member of the Raft cluster. It is safe for concurrent use.
type Node struct {
	cfg       Config
	self      *fspb.Namenode
	storage   *storage
	state     *fsm.Machine
	peers     *peers
	transport *transport
	raft      *raft.Raft
	inFlight  *semaphore.Weighted // limits the bytes of commands that are in flight in Raft
	futures   sync.WaitGroup      // goroutines that wait for a raft.Future on a caller's behalf
	pingers   sync.WaitGroup      // goroutines that ping peers; a frozen peer can make one outlive its term
}

// Open starts a Node from its directory.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	store, err := openStorage(ctx, cfg)
	if err != nil {
		return nil, err
	}
	n := &Node{cfg: cfg, storage: store, state: store.state, self: proto.CloneOf(cfg.Self)}
	n.inFlight = semaphore.NewWeighted(maxBatchBytes)
	n.self.RaftId = store.identity.RaftID
	recorded, err := fsm.Read(n.state, (*fsm.View).Namenodes)
	if err == nil {
		err = n.checkIdentity(ctx, n.self, recorded)
	}
	if err != nil {
		return nil, errors.Join(err, store.close())
	}
	n.peers = newPeers(n.self.RaftId, cfg.Secret, cfg.Listener, n.addrs)
	n.transport = newTransport(n.peers, n.checkVoter, cfg.Log)
	if err := n.startRaft(); err != nil {
		return nil, errors.Join(fmt.Errorf("start Raft in %s: %w", cfg.Dir, err), n.transport.Close(), store.close())
	}
	return n, nil
}

func (n *Node) startRaft() error {
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(n.self.RaftId)
	conf.Logger = raftLogger(n.cfg.Log)
	conf.HeartbeatTimeout = electionTimeout + 1
	conf.ElectionTimeout = electionTimeout + 1
	conf.LeaderLeaseTimeout = electionTimeout
	conf.MaxAppendEntries = maxBatch
	conf.ShutdownOnRemove = false
	// Raft need not restore the snapshot at startup: storage.catchUp has already restored it if the
	// state was behind.
	conf.NoSnapshotRestoreOnStart = true
	conf.SnapshotInterval = n.cfg.Snapshots.Interval
	conf.SnapshotThreshold = n.cfg.Snapshots.Threshold
	conf.TrailingLogs = n.cfg.Snapshots.Trailing

	log := raftLog{&logCache{LogStore: n.storage.log}, n.storage.snapshots.Latest}
	err := log.dropSuperseded()
	if err != nil {
		return err
	}
	guard := &forkGuard{node: n, diverged: map[string]bool{}}
	inbox := newInbox(n.transport, guard.admit, n.storage.appliedSnapshot)
	stateMachine := &raftFSM{storage: n.storage, log: log}
	n.raft, err = raft.NewRaft(conf, stateMachine, log, n.storage.log, n.storage.snapshots, inbox)
	if err != nil {
		return err
	}
	n.transport.raft.Store(n.raft)

	// The heartbeat timeout was set one nanosecond too high above. Lowering it makes Raft check it
	// now, so a namenode that has just started stands for election at once. Pre-vote keeps that from
	// disturbing an existing leader.
	reload := n.raft.ReloadableConfig()
	reload.HeartbeatTimeout = electionTimeout
	return n.raft.ReloadConfig(reload)
}

// Close stops the Node. The caller must have stopped using the Node and its Terms.
func (n *Node) Close() error {
	// Give proposals in flight time to finish first, because Raft may never resolve a future that it
	// still holds at shutdown.
	drained := make(chan struct{})
	go func() {
		n.futures.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
	n.peers.cancel()
	n.pingers.Wait()
	return errors.Join(n.raft.Shutdown().Error(), n.transport.Close(), n.storage.close())
}

// State returns the local state machine. It may be behind the cluster's state; call Term.Confirm
// first for a linearizable read.
func (n *Node) State() *fsm.Machine { return n.state }

// Namenodes returns the members that this node knows of.
func (n *Node) Namenodes() ([]*fspb.Namenode, error) {
	all, err := fsm.Read(n.state, (*fsm.View).Namenodes)
	for i, member := range all {
		if member.RaftId == n.self.RaftId {
			all[i] = n.self
		}
	}
	return all, err
}

// addrs returns every address at which the given member might be, likeliest first.
func (n *Node) addrs(id string) []string {
	// The error can be ignored: if the members cannot be read from the state, the configured
	// addresses are still returned.
	all, _ := n.Namenodes()
	var addrs []string
	for _, member := range all {
		if member.RaftId == id {
			addrs = append(addrs, member.Addr)
		}
	}
	return append(addrs, n.cfg.Addrs...)
}

// RaftID returns this node's server ID in Raft.
func (n *Node) RaftID() string { return n.self.RaftId }

// KnownLevel returns the newest feature level that this node knows.
func (n *Node) KnownLevel() feature.Level { return n.cfg.KnownLevel }

// Dir returns this node's directory.
func (n *Node) Dir() string { return n.cfg.Dir }

// Addr returns this node's address.
func (n *Node) Addr() string { return n.self.Addr }

// TempFile returns an open, already unlinked file on the disk that holds the state.
func (n *Node) TempFile() (*os.File, error) {
	store, err := os.CreateTemp(n.cfg.Dir, "*.tmp")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(store.Name()); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// Leader returns the address of the namenode that this one follows, or "".
func (n *Node) Leader() string {
	_, id := n.raft.LeaderWithID()
	all, _ := n.Namenodes() // if the members cannot be read from the state, the result is ""
	for _, member := range all {
		if member.RaftId == string(id) && member != n.self {
			return member.Addr
		}
	}
	return ""
}

// NotLeader returns the error for a call that only the leader can serve. The error names the
// current leader, if one is known.
func (n *Node) NotLeader() error {
	return &errcode.Error{
		Kind: errcode.NotLeader, Message: "namenode " + n.self.Name + " is not the leader", Leader: n.Leader(),
	}
}

// IsVoter reports whether this namenode is a voter in the latest Raft configuration that it has.
func (n *Node) IsVoter() bool {
	for _, s := range n.servers() {
		if string(s.ID) == n.self.RaftId {
			return s.Suffrage == raft.Voter
		}
	}
	return false
}

func (n *Node) servers() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

// Lead calls lead once for each term in which this node is the leader, with a context that ends
// with the term. When lead is called, the state includes everything that earlier leaders committed.
// Calls of lead never overlap. Lead returns when ctx ends or the state machine fails.
func (n *Node) Lead(ctx context.Context, lead func(context.Context, *Term)) error {
	endTerm := func() {}
	defer func() { endTerm() }()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-n.state.Health().Done():
			return context.Cause(n.state.Health())
		case leads := <-n.raft.LeaderCh():
			endTerm()
			if leads {
				endTerm = n.startTerm(ctx, lead)
			}
		}
	}
}

func (n *Node) startTerm(ctx context.Context, lead func(context.Context, *Term)) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	t := newTerm(ctx, n)
	var running sync.WaitGroup
	running.Go(func() {
		if t.barrier(ctx) != nil || t.beginTimeline(ctx) != nil {
			return
		}
		n.cfg.Log.Info("leading", "term", t.number)
		if len(n.servers()) == 1 {
			// A lone namenode need not ask any peer which feature level it knows, so it can raise
			// the level before it serves its first call.
			t.raiseLevel(ctx)
		}
		running.Go(func() { t.keepRaisingLevel(ctx) })
		lead(ctx, t)
	})
	return func() {
		cancel()
		running.Wait()
	}
}

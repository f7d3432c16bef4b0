package namenode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/raftnode"
	"github.com/tusk/tusk/proto/fspb"
)

func snapshotOften(cfg *Config) {
	cfg.snapshots = raftnode.SnapshotPolicy{Interval: 10 * time.Millisecond, Threshold: 8, Trailing: 1}
}

// compact writes until each member has taken two more snapshots. By then its log has dropped all
// earlier entries.
func (c *cluster) compact(members ...*member) {
	for _, m := range members {
		seen := map[string]bool{}
		eventually(c.t, m.name+" to take snapshots", func() bool {
			c.mkdir("/filler")
			for _, path := range must(filepath.Glob(filepath.Join(m.dir, "snapshots", "*[0-9]")))(c.t) {
				seen[path] = true
			}
			return len(seen) > 2
		})
	}
}

func (c *cluster) status(m *member) *fspb.StatusResponse {
	c.t.Helper()
	return must(fspb.NewClusterServiceClient(c.direct(m)).Status(c.ctx, &fspb.StatusRequest{}))(c.t)
}

func (c *cluster) raftID(m *member) string {
	members := c.status(m).Namenodes
	return members[slices.IndexFunc(members, func(n *fspb.Namenode) bool { return n.Name == m.name })].RaftId
}

func TestFollowerNamesTheLeader(t *testing.T) {
	c := newCluster(t, 3, nil)
	eventually(t, "a follower to name the leader", func() bool {
		leader, followers := c.roles()
		_, err := fspb.NewNamespaceServiceClient(c.direct(followers[0])).Stat(c.ctx, &fspb.StatRequest{Path: "/"})
		failure, ok := errors.AsType[*errcode.Error](err)
		return ok && failure.Kind == errcode.NotLeader && failure.Leader == leader.addr
	})
}

func TestRetryAcrossFailOverHappensOnce(t *testing.T) {
	c := newCluster(t, 3, nil)
	c.mkdir("/a")
	rename := func() (m *member) {
		eventually(t, "a leader to answer", func() bool {
			m, _ = c.roles()
			_, err := fspb.NewNamespaceServiceClient(c.direct(m)).Rename(rpc.WithRequestID(c.ctx, "once"), &fspb.RenameRequest{Source: "/a", Destination: "/b"})
			if kind := errcode.KindOf(err); err != nil && kind != errcode.NotLeader && kind != errcode.Unavailable {
				t.Fatal(err)
			}
			return err == nil
		})
		return m
	}
	rename().stop()
	c.mkdir("/a")
	rename()
	if c.stat("/a").Id == c.stat("/b").Id {
		t.Error("/a and /b are one directory")
	}
}

func TestFiveNamenodesOutliveTwoLeadersUnderLoad(t *testing.T) {
	c := newCluster(t, 5, nil)
	const writers = 8
	made := make([]int64, writers)
	running, stop := context.WithCancel(c.ctx)
	defer stop()
	var load errgroup.Group
	for w := range writers {
		load.Go(func() error {
			// Without parents, a change that happened twice fails with EXISTS.
			for ; running.Err() == nil; made[w]++ {
				if _, err := c.Mkdir(c.ctx, &fspb.MkdirRequest{Path: fmt.Sprintf("/%d-%d", w, made[w])}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for range 2 {
		before := c.stat("/").Children
		eventually(t, "more writes", func() bool { return c.stat("/").Children > before+writers })
		leader, _ := c.roles()
		leader.stop()
	}
	stop()
	if err := load.Wait(); err != nil {
		t.Fatal(err)
	}
	var want int64
	for _, n := range made {
		want += n
	}
	if got := c.stat("/").Children; got != want {
		t.Errorf("the root has %d entries, and %d were acknowledged", got, want)
	}
}

func TestLeaderWithoutQuorumServesNoRead(t *testing.T) {
	c := newCluster(t, 3, nil)
	leader, followers := c.roles()
	for _, m := range followers {
		m.stop()
	}
	// For a moment the namenode still believes that it leads.
	wantKind(t, errOf(fspb.NewNamespaceServiceClient(c.direct(leader)).Stat(c.ctx, &fspb.StatRequest{Path: "/"})), errcode.NotLeader)
	if got := len(c.status(leader).Namenodes); got != 3 {
		t.Errorf("Status lists %d namenodes without a quorum, want 3", got)
	}
}

// promote makes m the leader, by arranging that only m has the last write when the third namenode
// comes back.
func (c *cluster) promote(m *member) {
	for {
		leader, followers := c.roles()
		if leader == m {
			return
		}
		other := followers[1-slices.Index(followers, m)]
		other.stop()
		c.mkdir("/filler")
		leader.stop()
		c.start(other)
		c.awaitReady(other)
		c.start(leader)
	}
}

func TestReturningFollowerInstallsSnapshot(t *testing.T) {
	c := newCluster(t, 3, snapshotOften)
	leader, followers := c.roles()
	late := followers[0]
	late.stop()
	c.mkdir("/made/meanwhile")
	c.compact(leader, followers[1])
	c.start(late)
	c.awaitReady(late)
	c.promote(late)
	c.stat("/made/meanwhile")
}

func TestClusterComesBackOnOtherPorts(t *testing.T) {
	for _, n := range []int{1, 3} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			c := newCluster(t, n, nil)
			c.mkdir("/kept")
			id := c.status(c.namenodes[0]).ClusterId
			for _, m := range c.namenodes {
				m.stop()
				m.move(t)
			}
			c.dial()
			for _, m := range c.namenodes {
				c.start(m, func(cfg *Config) { cfg.Bootstrap = true }) // the flag is ignored in a directory that has state
			}
			c.awaitReady(c.namenodes...)
			c.stat("/kept")
			eventually(t, "the new addresses to be recorded", func() bool {
				status := c.status(c.namenodes[0])
				return status.ClusterId == id && len(status.Namenodes) == n &&
					!slices.ContainsFunc(status.Namenodes, func(m *fspb.Namenode) bool { return !slices.Contains(c.addrs(), m.Addr) })
			})
		})
	}
}

func TestWipedMemberJoinsUnderNewID(t *testing.T) {
	c := newCluster(t, 3, nil)
	c.mkdir("/kept")
	_, followers := c.roles()
	wiped := followers[0]
	oldID := c.raftID(wiped)
	wiped.stop()
	if err := os.RemoveAll(wiped.dir); err != nil {
		t.Fatal(err)
	}
	c.start(wiped)
	c.awaitReady(wiped)
	if n := len(c.status(wiped).Namenodes); n != 3 || c.raftID(wiped) == oldID {
		t.Errorf("there are %d namenodes, and the wiped one has ID %s after %s", n, c.raftID(wiped), oldID)
	}
	// If the old member were still a voter, two namenodes of four would be no quorum.
	c.promote(wiped)
	c.stat("/kept")
}

func TestEmptyNamenodeDoesNotBootstrapUnasked(t *testing.T) {
	c := newCluster(t, 1, nil)
	for name, tc := range map[string]struct {
		tune func(*Config)
		want errcode.Kind
	}{
		"no cluster named":            {func(cfg *Config) { cfg.Namenodes = nil }, errcode.Invalid},
		"bootstrap beside a cluster":  {func(cfg *Config) { cfg.Bootstrap = true }, errcode.Exists},
		"another credential":          {func(cfg *Config) { cfg.Credential = "other" }, errcode.Unauthenticated},
		"the name of a live namenode": {func(cfg *Config) { cfg.Name = "nn0" }, errcode.Exists},
	} {
		m := newMember(t, name)
		c.start(m, tc.tune)
		c.wantExit(m, tc.want)
	}
	c.mkdir("/unharmed")
	if n := len(c.status(c.namenodes[0]).Namenodes); n != 1 {
		t.Errorf("the cluster has %d namenodes, want 1", n)
	}
}

func TestMemberOfAnotherClusterIsRefused(t *testing.T) {
	c := newCluster(t, 1, nil)
	other := startCluster(t, 1, nil)
	other.mkdir("/theirs")
	theirs := other.status(other.namenodes[0])
	wantKind(t, errOf(c.Join(c.ctx, &fspb.JoinRequest{Node: theirs.Namenodes[0], ClusterId: theirs.ClusterId})), errcode.WrongCluster)

	foreign := other.namenodes[0]
	foreign.stop()
	foreign.move(t)
	c.start(foreign)
	other.dial()
	other.stat("/theirs")
	wantKind(t, errOf(c.Stat(c.ctx, &fspb.StatRequest{Path: "/theirs"})), errcode.NotFound)
	if members := c.status(c.namenodes[0]).Namenodes; len(members) != 1 || members[0].Addr != c.namenodes[0].addr {
		t.Errorf("the cluster's namenodes are now %v", members)
	}
}

package namenode

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/proto/fspb"
)

// copyOfDir returns a copy of a stopped member's directory.
func (m *member) copyOfDir(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(m.dir)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func (c *cluster) stopAll() {
	for _, m := range c.namenodes {
		m.stop()
	}
}

func (c *cluster) startAll(members ...*member) {
	c.t.Helper()
	for _, m := range members {
		c.start(m)
	}
	c.awaitReady(members...)
}

// rollBack stops the cluster and rolls back the given namenodes' directories, so that only the
// other namenodes know of /acknowledged. The history that is lost includes the given number of
// extra restarts.
func (c *cluster) rollBack(restarts int, members ...*member) {
	c.t.Helper()
	c.stopAll()
	copies := map[*member]string{}
	for _, m := range members {
		copies[m] = m.copyOfDir(c.t)
	}
	for range restarts {
		c.startAll(c.namenodes...)
		c.stopAll()
	}
	c.startAll(c.namenodes...)
	c.mkdir("/acknowledged")
	c.awaitReady(c.namenodes...)
	c.stopAll()
	for m, old := range copies {
		m.dir = old
	}
}

func TestRolledBackNamenodesCatchUpWithOneThatWasNot(t *testing.T) {
	c := newCluster(t, 3, nil)
	current, old := c.namenodes[0], c.namenodes[1:]
	c.rollBack(0, old...)
	c.start(current)
	eventually(t, "it to answer", func() bool { return errOf(httpserver.Probe(c.ctx, current.http)) == nil })
	c.startAll(old...)
	current.stop()
	c.stat("/acknowledged")
}

func TestALeaderThatWasRolledBackOverwritesNoLog(t *testing.T) {
	// The forked history is shorter than the lost history, longer, or compacted into a snapshot. Each
	// restart begins a term, so with restarts the lost history has a later term than the fork.
	for name, fork := range map[string]struct {
		restarts int
		goOn     func(c *cluster, old []*member)
	}{
		"briefly":                     {0, func(*cluster, []*member) {}},
		"briefly, in an earlier term": {2, func(*cluster, []*member) {}},
		"for longer, and under another leader": {0, func(c *cluster, old []*member) {
			for range 10 {
				c.mkdir("/fork")
			}
			c.stopAll()
			c.startAll(old...)
		}},
		"past a snapshot": {0, func(c *cluster, old []*member) {
			c.stopAll()
			c.tune = snapshotOften
			c.startAll(old...)
			c.compact(old...)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 3, nil)
			current, old := c.namenodes[0], c.namenodes[1:]
			c.rollBack(fork.restarts, old...)
			c.startAll(old...)
			fork.goOn(c, old)
			c.start(current)
			c.wantExit(current, errcode.Fenced)

			c.stopAll()
			_, _, err := c.recover(current.dir, old[0].dir)
			if err == nil || !strings.Contains(err.Error(), "rolled back") {
				t.Fatalf("a recovery from both sides of the fork: %v", err)
			}
			old[0].dir, old[1].dir = t.TempDir(), t.TempDir()
			_, _, err = c.recover(old[0].dir, current.dir)
			must(0, err)(t)
			c.startAll(c.namenodes...)
			c.stat("/acknowledged")
		})
	}
}

// The namenode that was not rolled back returns while the fork's leader is down. Its log ends either in a later term
// than the fork's, so that Raft would elect it, or in the same term, so that Raft would take it for a prefix of the fork.
func TestNoLeaderIsElectedOrFollowedAcrossAFork(t *testing.T) {
	for name, restarts := range map[string]int{"a later term": 2, "the same term": 0} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 3, nil)
			current, old := c.namenodes[0], c.namenodes[1:]
			c.rollBack(restarts, old...)
			c.startAll(old...)
			for range 10 {
				c.mkdir("/fork")
			}
			c.awaitReady(old...)
			leader, _ := c.roles()
			leader.stop()

			lost := &lineCounter{text: "Election timeout reached"}
			log := slog.New(slog.NewTextHandler(lost, &slog.HandlerOptions{Level: slog.LevelDebug}))
			c.start(current, func(cfg *Config) { cfg.Log = log })
			eventually(t, "it to lose three elections", func() bool { return lost.count.Load() >= 3 })
			c.start(leader)
			c.wantExit(current, errcode.Fenced)
		})
	}
}

// A lineCounter is a log that counts the lines which contain some text.
type lineCounter struct {
	text  string
	count atomic.Int32
}

func (l *lineCounter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(l.text)) {
		l.count.Add(1)
	}
	return len(line), nil
}

// beat sends one heartbeat, of the datanode "dn".
func (c *cluster) beat(m *member, req *fspb.HeartbeatRequest) (*fspb.HeartbeatResponse, error) {
	beats := must(fspb.NewClusterServiceClient(c.direct(m)).Heartbeat(c.ctx))(c.t)
	req.StorageId = "dn"
	_ = beats.Send(req) // Recv has any reason
	return beats.Recv()
}

func TestALeaderStopsAtADatanodeThatHasSeenMore(t *testing.T) {
	for name, seen := range map[string]func(latest *fspb.Position) *fspb.HeartbeatRequest{
		"a position": func(p *fspb.Position) *fspb.HeartbeatRequest { return &fspb.HeartbeatRequest{Position: p} },
		"a replica": func(p *fspb.Position) *fspb.HeartbeatRequest {
			return &fspb.HeartbeatRequest{ReplicaIndex: p.Index}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1, nil)
			m := c.namenodes[0]
			m.stop()
			old := m.copyOfDir(t)
			c.startAll(m)
			for range 10 { // more entries than a start takes
				c.mkdir("/acknowledged")
			}
			latest := must(c.beat(m, &fspb.HeartbeatRequest{}))(t).Position
			must(c.beat(m, seen(latest)))(t)

			m.stop()
			m.dir = old
			c.startAll(m)
			wantKind(t, errOf(c.beat(m, seen(latest))), errcode.Unavailable)
			c.wantExit(m, errcode.Fenced)

			_, _, err := c.recover(m.dir)
			must(0, err)(t)
			c.startAll(m)
			must(c.beat(m, seen(latest)))(t)
		})
	}
}

func TestAFollowerOrALeaderWithoutQuorumMayLagADatanode(t *testing.T) {
	c := newCluster(t, 3, nil)
	leader, followers := c.roles()
	ahead := &fspb.HeartbeatRequest{Position: &fspb.Position{Timeline: 1000, Index: 1000}}
	must(c.beat(followers[0], ahead))(t)
	followers[0].stop()
	followers[1].stop()
	if _, err := c.beat(leader, ahead); err != nil { // it may have stepped down already
		wantKind(t, err, errcode.NotLeader)
	}
	leader.stop() // stop fails the test if the leader had stopped by itself
}

func TestADatanodeThatIsNotRecordedAtItsAddressMustRegisterAgain(t *testing.T) {
	c := newCluster(t, 1, nil)
	m := c.namenodes[0]
	want := func(addr string, again bool) {
		t.Helper()
		resp := must(c.beat(m, &fspb.HeartbeatRequest{Addr: addr}))(t)
		if resp.RegisterAgain != again || resp.Leader == again {
			t.Errorf("a beat from %s is answered with %v", addr, resp)
		}
	}
	recorded := newPort(t).Addr().String()
	want(recorded, true)
	must(c.Register(c.ctx, &fspb.RegisterRequest{Node: &fspb.Datanode{StorageId: "dn", Name: "dn", Addr: recorded}}))(t)
	want(recorded, false)
	want(newPort(t).Addr().String(), true)
}

func TestSwappedNamenodeDirectoriesAreRefusedUntilSwappedBack(t *testing.T) {
	c := newCluster(t, 3, nil)
	a, b := c.namenodes[1], c.namenodes[2]
	c.stopAll()
	a.dir, b.dir = b.dir, a.dir
	for _, m := range c.namenodes {
		c.start(m)
	}
	for _, m := range []*member{a, b} {
		err := <-m.exited
		if !errors.Is(err, errcode.Fenced) || !strings.Contains(err.Error(), "put its own directory back") {
			t.Errorf("%s stopped with %v", m.name, err)
		}
	}
	a.dir, b.dir = b.dir, a.dir
	c.startAll(a, b)
	if members := c.status(a).Namenodes; len(members) != 3 {
		t.Errorf("the members are %v", members)
	}
}

func TestTheLaterOfTwoNamenodesWithOneIdentityIsRefused(t *testing.T) {
	c := newCluster(t, 3, nil)
	_, followers := c.roles()
	original, clone := followers[0], newMember(t, "clone")
	original.stop()
	clone.dir = original.copyOfDir(t)
	c.startAll(original)
	c.start(clone)
	c.wantExit(clone, errcode.Fenced)

	// The clone's own list of members is now out of date, so only the leader can reject it.
	original.stop()
	original.move(t)
	c.startAll(original)
	leader, _ := c.roles()
	eventually(t, "the leader to record the new address", func() bool {
		return strings.Contains(c.status(leader).String(), original.addr)
	})
	c.start(clone)
	c.wantExit(clone, errcode.Fenced)
	c.awaitReady(c.namenodes...)
}

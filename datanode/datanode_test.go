package datanode

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tusk/tusk/datanode/internal/vfs/memfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func TestStartsBeforeNamenodeAndFollowsMembership(t *testing.T) {
	g := newProxy(t) // the proxy forwards to nothing at first
	n := launch(t, Config{Name: "early", Dirs: []string{"/data"}, Namenodes: []string{g.Addr().String()}}, memfs.New(), nil)
	first := startNamenode(t, g.front(listen(t)), clusterID, false)
	first.await(t, "a heartbeat", func() bool { return len(first.beats) == 1 })
	if n.ready(t) {
		t.Fatal("ready without a leader")
	}

	second := startNamenode(t, listen(t), clusterID, false)
	first.with(func() { first.leads, first.members = true, []string{first.addr, second.addr} })
	await(t, "readiness", func() bool { return n.ready(t) })
	second.await(t, "a heartbeat to the new member", func() bool { return len(second.beats) == 1 })

	first.stop()
	await(t, "the loss of the leader", func() bool { return !n.ready(t) })
	startNamenode(t, g.front(listen(t)), clusterID, true)
	await(t, "its return", func() bool { return n.ready(t) })
	n.stop()
	check(t, n.err)
}

func TestOtherClusterIsRefused(t *testing.T) {
	c := newCluster(t, 1)
	c.put(1, sample(100))
	fsys := c.nodes[0].disk.Kill()
	before := fsys.Paths()
	theirs := startNamenode(t, listen(t), "theirs", true)
	n := launch(t, Config{Name: "stray", Dirs: []string{"/data"}, Namenodes: []string{theirs.addr}}, fsys, nil)
	<-n.done
	if wantKind(t, n.err, errcode.WrongCluster); !slices.Equal(fsys.Paths(), before) {
		t.Fatalf("its files were %v, and are %v", before, fsys.Paths())
	}
}

func TestRegistersAgainWhenAskedAndStopsIfRefused(t *testing.T) {
	nn := startNamenode(t, listen(t), clusterID, true)
	n := launch(t, Config{Name: "dn", Dirs: []string{"/data"}, Namenodes: []string{nn.addr}}, memfs.New(), nil)
	await(t, "readiness", func() bool { return n.ready(t) })
	nn.with(func() { clear(nn.nodes); nn.again = true })
	nn.await(t, "a second registration", func() bool { return nn.nodes["dn"] != nil })
	nn.with(func() { nn.cluster = "theirs" })
	<-n.done
	wantKind(t, n.err, errcode.WrongCluster)
}

func (c *cluster) awaitHeartbeat(n *node, cond func(*fspb.HeartbeatRequest) bool) (beat *fspb.HeartbeatRequest) {
	c.t.Helper()
	c.namenode.await(c.t, "a heartbeat", func() bool {
		beat = c.namenode.beats[n.GetStorageId()]
		return cond(beat)
	})
	return beat
}

func TestRestartKeepsIdentityAndChangesInventory(t *testing.T) {
	c := newCluster(t, 1)
	c.put(1, sample(100))
	old := c.nodes[0]
	before := c.awaitHeartbeat(old, func(b *fspb.HeartbeatRequest) bool { return b.GetUsage().GetUsed() == 100 })
	c.restart(0, old.disk.CutPower(nil))
	c.awaitHeartbeat(old, func(b *fspb.HeartbeatRequest) bool {
		return b.GetInventory() != before.GetInventory() && b.GetUsage().GetReplicas() == 1
	})
}

func TestSurvivesOneFailedVolume(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	n := c.add(Config{Dirs: []string{"/a", "/b"}}, memfs.New())
	c.put(1, sample(100))
	c.put(1, sample(100))
	before := c.awaitHeartbeat(n, func(b *fspb.HeartbeatRequest) bool { return b.GetUsage().GetReplicas() == 2 })
	fail := func(dir string) {
		n.disk.SetHook(func(_, path string) error {
			if strings.HasPrefix(path, dir) {
				return syscall.EIO
			}
			return nil
		})
	}
	fail("/a")
	c.awaitHeartbeat(n, func(b *fspb.HeartbeatRequest) bool {
		return b.GetUsage().GetFailedFolders() == 1 && b.GetInventory() != before.GetInventory()
	})
	c.put(1, sample(100))
	if got := c.list(n); len(got) != 2 {
		t.Fatalf("blocks %v are listed", got)
	}
	fail("/")
	<-n.done
	if n.err == nil || !strings.Contains(n.err.Error(), "no data directory works") {
		t.Fatalf("without a volume, Run returned %v", n.err)
	}
}

func TestFullDiskRefusesBlocks(t *testing.T) {
	c := newCluster(t, 1)
	full := c.add(Config{Reserve: 1 << 20}, memfs.New())
	full.disk.SetCapacity(1 << 20)
	l := c.allocate(2)
	_, err := client.Create(t.Context(), l.block, l)
	if wantKind(t, err, errcode.Limit); !strings.Contains(err.Error(), "node1") {
		t.Fatalf("the wrong node is blamed: %v", err)
	}
	c.awaitHeartbeat(full, func(b *fspb.HeartbeatRequest) bool { return b.GetUsage().GetAvailable() == 0 })
}

func TestScannerFindsCorruptAndLostReplicas(t *testing.T) {
	c := newCluster(t, 0)
	n := c.add(Config{ScrubEvery: 10 * time.Millisecond, ScrubRate: -1}, memfs.New())
	c.put(1, sample(2000))
	rotten := c.put(1, sample(2000)).block
	n.disk.Tamper(path(rotten), flip(1000))
	c.namenode.await(t, "a report", func() bool { return len(c.namenode.bad) > 0 })
	c.namenode.with(func() {
		if bad := c.namenode.bad; len(bad) != 1 || bad[0].GetBlock().GetId() != 2 || bad[0].GetStorageId() != n.GetStorageId() {
			t.Errorf("reported: %v", bad)
		}
	})
	for _, file := range []string{path(rotten), path(rotten) + ".crc"} {
		n.disk.Tamper(file, func([]byte) []byte { return nil })
	}
	c.awaitHeartbeat(n, func(b *fspb.HeartbeatRequest) bool { return b.GetUsage().GetReplicas() == 1 })
}

func TestFindsALeaderThatOnlyAFollowerKnows(t *testing.T) {
	follower, leader := startNamenode(t, listen(t), clusterID, false), startNamenode(t, listen(t), clusterID, true)
	follower.with(func() { follower.members = []string{follower.addr, leader.addr} })
	n := launch(t, Config{Name: "late", Dirs: []string{"/data"}, Namenodes: []string{follower.addr}}, memfs.New(), nil)
	await(t, "readiness", func() bool { return n.ready(t) })
}

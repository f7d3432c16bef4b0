package namenode

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func (c *cluster) retainedPaths() (paths []string) {
	c.t.Helper()
	for _, d := range must(c.ListDeleted(c.ctx, &fspb.ListDeletedRequest{Path: "/"}))(c.t).Deleted {
		paths = append(paths, d.Path)
	}
	return paths
}

func (c *cluster) delete(path string) {
	c.t.Helper()
	must(c.Delete(c.ctx, &fspb.DeleteRequest{Path: path, Recursive: true}))(c.t)
}

func TestADeletedFileIsRepairedAndOutlivesItsLeader(t *testing.T) {
	f := newCluster(t, 3, dieQuickly).fakeDatanodes(3)
	b := f.write("/f", 2, 1)
	f.delete("/f")
	f.holders(b.Id)[0].stop()
	eventually(t, "a new replica", func() bool { return len(f.holders(b.Id)) == 2 })
	leader, _ := f.roles()
	leader.stop()
	must(f.Undelete(f.ctx, &fspb.UndeleteRequest{Path: "/f"}))(t)
	f.awaitCopies("/f", 2)
}

func TestADeletedFileIsFreedWhenItsRetentionEnds(t *testing.T) {
	f := newCluster(t, 1, func(cfg *Config) { dieQuickly(cfg); cfg.Retention = 50 * time.Millisecond }).fakeDatanodes(2)
	f.write("/f", 2, 3)
	f.delete("/f")
	f.awaitEmptyDisks()
	wantKind(t, errOf(f.Undelete(f.ctx, &fspb.UndeleteRequest{Path: "/f"})), errcode.NotFound)
}

func TestDeletingAFileThatLostABlockEndsTheAlarm(t *testing.T) {
	f := newCluster(t, 1, dieQuickly).fakeDatanodes(1)
	f.holders(f.write("/f", 1, 1).Id)[0].stop()
	missing := func(n int64) func() bool {
		return func() bool { return must(f.CountBlocks(f.ctx, &fspb.CountBlocksRequest{}))(t).Missing == n }
	}
	eventually(t, "a missing block", missing(1))
	f.delete("/f")
	eventually(t, "no missing block", missing(0))
}

func TestADeletedFileIsClosedThoughItsWriterLives(t *testing.T) {
	f := newCluster(t, 1, func(cfg *Config) { cfg.LeaseLimit = 2 * time.Second }).fakeDatanodes(2)
	lease, _ := f.flushed("/log", 77)
	f.delete("/log")
	eventually(t, "the file to be closed", func() bool {
		must(f.RenewLease(f.ctx, &fspb.RenewLeaseRequest{Holder: lease.Holder}))(t)
		return !must(f.ListDeleted(f.ctx, &fspb.ListDeletedRequest{Path: "/"}))(t).Deleted[0].Status.Open
	})
	must(f.Undelete(f.ctx, &fspb.UndeleteRequest{Path: "/log"}))(t)
	f.awaitClosed("/log", 77)
}

func TestAFullClusterGivesUpTheOldestDeletionsBeforeItRefusesAWrite(t *testing.T) {
	const blocks = 4
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	fill := func(path string, exclude []string) {
		lease := f.create(path, 2)
		b := must(f.AddBlock(f.ctx, &fspb.AddBlockRequest{Lease: lease, Exclude: exclude}))(t).Block
		must(f.Complete(f.ctx, &fspb.CompleteRequest{Lease: lease, Last: must(f.store(b, blockSize, finalized))(t)}))(t)
	}
	for i := range blocks {
		path := fmt.Sprint("/old", i)
		fill(path, nil)
		f.delete(path)
	}
	awaitFull := func() {
		eventually(t, "full disks", func() bool {
			nodes := must(f.ListDatanodes(f.ctx, &fspb.ListDatanodesRequest{}))(t).Datanodes
			return nodes[0].Usage.Available == 0 && nodes[1].Usage.Available == 0
		})
	}
	f.locked(func() { f.capacity = blocks * blockSize })
	awaitFull()

	huge := must(f.Create(f.ctx, &fspb.CreateRequest{Path: "/huge", Holder: "h", BlockSize: 1 << 30}))(t)
	_, err := f.AddBlock(f.ctx, &fspb.AddBlockRequest{Lease: &fspb.Lease{FileId: huge.Status.Id, Holder: "h"}})
	wantKind(t, err, errcode.NoDatanodes)
	if got := f.retainedPaths(); len(got) != blocks {
		t.Fatalf("after a block that could never fit, only %v are kept", got)
	}
	must(f.Delete(f.ctx, &fspb.DeleteRequest{Path: "/huge", Permanent: true}))(t)

	for i := range blocks {
		path := fmt.Sprint("/new", i)
		fill(path, []string{"dn0"}) // as does a writer whom a full datanode has turned away
		if got := f.retainedPaths(); len(got) != blocks-1-i || len(got) > 0 && got[0] != fmt.Sprint("/old", i+1) {
			t.Fatalf("after %s, %v are kept", path, got)
		}
		awaitFull()
	}

	_, err = f.AddBlock(f.ctx, &fspb.AddBlockRequest{Lease: f.create("/more", 2)})
	wantKind(t, err, errcode.NoDatanodes)
	if msg := err.Error(); !strings.Contains(msg, "free some space") || strings.Contains(msg, "tusk up") {
		t.Errorf("full datanodes get the advice %q", msg)
	}
}

func TestDeletedFilesMakeRoomForAllWritersAtOnce(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(1)
	old := f.create("/old", 1)
	b := must(f.AddBlock(f.ctx, &fspb.AddBlockRequest{Lease: old}))(t).Block
	must(f.Complete(f.ctx, &fspb.CompleteRequest{Lease: old, Last: must(f.store(b, blockSize, finalized))(t)}))(t)
	f.delete("/old")
	f.locked(func() { f.capacity = 2 * blockSize })
	eventually(t, "room for one block", func() bool {
		return must(f.ListDatanodes(f.ctx, &fspb.ListDatanodesRequest{}))(t).Datanodes[0].Usage.Available == blockSize
	})

	must(f.AddBlock(f.ctx, &fspb.AddBlockRequest{Lease: f.create("/first", 1)}))(t)
	if got := f.retainedPaths(); len(got) != 1 {
		t.Fatalf("one block fits, yet only %v are kept", got)
	}
	must(f.AddBlock(f.ctx, &fspb.AddBlockRequest{Lease: f.create("/second", 1)}))(t)
	if got := f.retainedPaths(); len(got) != 0 {
		t.Errorf("two writers share the room for one block, while %v are kept", got)
	}
}

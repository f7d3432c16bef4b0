package datanode

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/datanode/internal/vfs/memfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func (c *cluster) list(n *node) []uint64 {
	stream, err := n.ListReplicas(c.t.Context(), &fspb.ListReplicasRequest{Target: n.target})
	check(c.t, err)
	var ids []uint64
	for {
		page, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return ids
		}
		check(c.t, err)
		for _, r := range page.GetReplicas() {
			ids = append(ids, r.GetBlock().GetId())
		}
	}
}

func (c *cluster) deleteReplica(n *node, target *fspb.Target, id, index uint64) error {
	_, err := n.DeleteReplicas(c.t.Context(), &fspb.DeleteReplicasRequest{Target: target, Tombstones: []*fspb.Tombstone{{BlockId: id, Index: index}}})
	return err
}

func copyTo(ctx context.Context, from, to *node, b *fspb.LocatedBlock) error {
	return copyAt(ctx, from, to, b, tokenIndex)
}

func copyAt(ctx context.Context, from, to *node, b *fspb.LocatedBlock, index uint64) error {
	b = proto.CloneOf(b)
	b.Nodes = []*fspb.Datanode{to.Datanode}
	b.Token = token(b, opCopy, func(c *fspb.BlockClaims) { c.Index = index })
	_, err := from.CopyReplica(ctx, &fspb.CopyReplicaRequest{Target: from.target, Block: b})
	return err
}

func TestOnlyItsOwnTombstonesDelete(t *testing.T) {
	c := newCluster(t, 1)
	n := c.nodes[0]
	for range 3 {
		c.put(1, sample(100))
	}
	for _, target := range []*fspb.Target{nil, {ClusterId: clusterID}, {ClusterId: clusterID, StorageId: "other"}, {ClusterId: "theirs", StorageId: n.GetStorageId()}} {
		wantKind(t, c.deleteReplica(n, target, 1, 99), errcode.WrongCluster)
	}
	check(t, c.deleteReplica(n, n.target, 2, tokenIndex+1))
	check(t, c.deleteReplica(n, n.target, 3, tokenIndex-1))
	if got := c.list(n); !slices.Equal(got, []uint64{1, 3}) {
		t.Fatalf("blocks %v are left", got)
	}
}

func TestTombstoneEndsWrite(t *testing.T) {
	c := newCluster(t, 1)
	n, w := c.nodes[0], c.create(client, c.allocate(1))
	c.write(w, sample(100))
	check(t, w.Flush())
	check(t, c.deleteReplica(n, n.target, 1, tokenIndex+1))
	wantKind(t, w.Close(), errcode.NoDatanodes)
	if paths := n.disk.Paths(); slices.ContainsFunc(paths, func(p string) bool { return strings.Contains(p, "blk_") }) {
		t.Fatalf("left behind: %v", paths)
	}
}

func TestCopyReplica(t *testing.T) {
	c, data := newCluster(t, 3), sample(600_100)
	b := c.put(1, data).block
	from, to, third := c.nodes[0], c.nodes[1], c.nodes[2]
	check(t, copyTo(t.Context(), from, to, b))
	check(t, copyTo(t.Context(), from, to, b))

	for _, other := range []*fspb.Block{{Id: 1, Stamp: 0, Length: 600_100}, {Id: 1, Stamp: 2, Length: 600_100}, {Id: 1, Stamp: 1, Length: 600_000}} {
		wrong := proto.CloneOf(b)
		wrong.Block = other
		wantKind(t, copyTo(t.Context(), from, third, wrong), errcode.NotFound)
	}
	check(t, c.deleteReplica(third, third.target, 1, tokenIndex+1))
	wantKind(t, copyTo(t.Context(), from, third, b), errcode.Unavailable)

	from.disk.Tamper(path(b), flip(600_050))
	wantKind(t, copyAt(t.Context(), from, third, b, tokenIndex+2), errcode.Corrupt)
	if got := c.list(third); len(got) != 0 {
		t.Fatalf("damage has spread: %v", got)
	}
	await(t, "the broken copy to go", func() bool { return slices.Equal(third.disk.Paths(), []string{"/data/bans", "/data/identity"}) })
	b.Nodes = append(b.Nodes[:0], to.Datanode)
	c.wantDurable(b, data, 1)
}

func TestCopiesAreThrottled(t *testing.T) {
	c := newCluster(t, 0)
	from, to := c.add(Config{RepairRate: 10}, memfs.New()), c.add(Config{}, memfs.New())
	b := c.put(1, sample(100_000)).block
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := copyTo(ctx, from, to, b); err == nil || len(c.list(to)) != 0 {
		t.Fatal("a copy that should take hours is done")
	}
}

func TestLeaseRecovery(t *testing.T) {
	c, data := newCluster(t, 2), sample(2000)
	l := c.allocate(2)
	w := c.create(client, l)
	c.write(w, data[:1500])
	check(t, w.Flush())
	l.block.Block = &fspb.Block{Id: 1, Stamp: 9, Length: 1100}
	for _, n := range c.nodes {
		resp, err := n.BeginRecovery(t.Context(), &fspb.BeginRecoveryRequest{Target: n.target, BlockId: 1, RecoveryStamp: 9})
		if check(t, err); resp.GetReplica().GetBlock().GetLength() != 1500 {
			t.Fatalf("%s has %v", n.GetName(), resp)
		}
		_, err = n.FinishRecovery(t.Context(), &fspb.FinishRecoveryRequest{Target: n.target, Block: l.block.GetBlock()})
		check(t, err)
	}
	c.wantDurable(l.block, data[:1100], 0, 1)
}

package namenode

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func dieQuickly(cfg *Config) { cfg.DeadAfter = time.Second }

func (f *fakeDatanodes) create(path string, replication int32) *fspb.Lease {
	f.t.Helper()
	resp := must(f.Create(f.ctx, &fspb.CreateRequest{Path: path, Holder: "writer of " + path, Mode: 0o644, Replication: replication}))(f.t)
	return &fspb.Lease{FileId: resp.Status.Id, Holder: "writer of " + path}
}

func (f *fakeDatanodes) addBlock(lease *fspb.Lease, previous *fspb.Block) (b *fspb.LocatedBlock) {
	f.t.Helper()
	eventually(f.t, "a pipeline", func() bool {
		resp, err := f.AddBlock(f.ctx, &fspb.AddBlockRequest{Lease: lease, Previous: previous})
		b = resp.GetBlock()
		return err == nil
	})
	return b
}

// write makes a closed file of short blocks, and returns the last.
func (f *fakeDatanodes) write(path string, replication int32, blocks int) (last *fspb.Block) {
	f.t.Helper()
	lease := f.create(path, replication)
	for range blocks {
		last = must(f.store(f.addBlock(lease, last), 100, finalized))(f.t)
	}
	must(f.Complete(f.ctx, &fspb.CompleteRequest{Lease: lease, Last: last}))(f.t)
	return last
}

func (f *fakeDatanodes) locate(path string) *fspb.LocateResponse {
	f.t.Helper()
	return must(f.Locate(f.ctx, &fspb.LocateRequest{Path: path}))(f.t)
}

// holders returns the running datanodes that have a replica of a block, in any state.
func (f *fakeDatanodes) holders(block uint64) (all []*datanode) {
	f.locked(func() {
		for _, d := range f.datanodes {
			if d.up && d.replicas[block] != nil {
				all = append(all, d)
			}
		}
	})
	return all
}

// awaitCopies waits until running datanodes hold exactly n replicas of each of a file's blocks, all
// valid and all known to the namenode.
func (f *fakeDatanodes) awaitCopies(path string, n int) {
	f.t.Helper()
	eventually(f.t, "the replicas of "+path, func() bool {
		for _, b := range f.locate(path).Blocks {
			holders := f.holders(b.Block.Id)
			for _, d := range holders {
				r, _ := d.describe(b.Block.Id, true)
				if !proto.Equal(r.GetBlock(), b.Block) || !slices.ContainsFunc(b.Nodes, func(n *fspb.Datanode) bool { return n.Name == d.info.Name }) {
					return false
				}
			}
			if len(holders) != n || len(b.CorruptNodes) > 0 {
				return false
			}
		}
		return true
	})
}

func (f *fakeDatanodes) awaitEmptyDisks() {
	f.t.Helper()
	eventually(f.t, "empty disks", func() bool {
		held := 0
		f.locked(func() {
			for _, d := range f.datanodes {
				held += len(d.replicas)
			}
		})
		return held == 0
	})
}

func (f *fakeDatanodes) remove(path string) {
	must(f.Delete(f.ctx, &fspb.DeleteRequest{Path: path, Recursive: true, Permanent: true}))(f.t)
}

func (f *fakeDatanodes) setReplication(path string, n int32) {
	must(f.SetAttributes(f.ctx, &fspb.SetAttributesRequest{Path: path, Replication: &n}))(f.t)
}

func (f *fakeDatanodes) damage(block uint64, nodes ...*datanode) {
	f.locked(func() {
		for _, d := range nodes {
			d.replicas[block].damaged = true
		}
	})
}

func TestDeadNodesBlocksAreCopiedAndItsReturnRevivesNothing(t *testing.T) {
	f := newCluster(t, 1, dieQuickly).fakeDatanodes(4)
	f.write("/kept", 3, 40)
	deleted := f.write("/deleted", 4, 100) // more than one command reaps
	victim := f.datanodes["dn0"]
	victim.stop()
	victim.await(fspb.Liveness_LIVENESS_DEAD)
	f.awaitCopies("/kept", 3)
	f.remove("/deleted")

	victim.start()
	f.awaitCopies("/kept", 3)
	eventually(t, "the deleted file's last replica to go", func() bool { return len(f.holders(deleted.Id)) == 0 })
	f.remove("/kept")
	f.awaitEmptyDisks()
}

func TestReplicasFollowTheClusterAndTheFile(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(1)
	f.write("/f", 3, 5)
	for _, want := range []int{2, 3, 3} {
		f.grow()
		f.awaitCopies("/f", want)
	}
	for _, n := range []int{4, 1, 4} {
		f.setReplication("/f", int32(n))
		f.awaitCopies("/f", n)
	}
}

func TestARepairTurnsFromAHungSourceToAnother(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	f.write("/f", 3, 30)
	f.locked(func() { f.datanodes["dn0"].hung = true })
	f.grow()
	eventually(t, "a third copy of each block", func() bool {
		return !slices.ContainsFunc(f.locate("/f").Blocks, func(b *fspb.LocatedBlock) bool { return len(b.Nodes) < 3 })
	})
}

func TestBlocksOnOneRackMoveToASecond(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(3)
	f.write("/f", 3, 5)
	f.growOn("/other")
	eventually(t, "each block to have three copies, one on the new rack", func() bool {
		return !slices.ContainsFunc(f.locate("/f").Blocks, func(b *fspb.LocatedBlock) bool {
			return len(b.Nodes) != 3 || !slices.ContainsFunc(b.Nodes, func(n *fspb.Datanode) bool { return n.Rack == "/other" })
		})
	})
	f.awaitCopies("/f", 3)
}

func TestReportedReplicaIsVerifiedAndReplaced(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(3)
	b := f.write("/f", 3, 1)
	report := func(name string) {
		must(f.ReportBadReplica(f.ctx, &fspb.ReportBadReplicaRequest{Block: b, StorageId: name}))(t)
	}
	report("dn0")
	if got := f.locate("/f").Blocks[0]; len(got.Nodes) != 3 {
		t.Errorf("after a false report the block is %v", got)
	}
	f.damage(b.Id, f.datanodes["dn1"])
	report("dn1")
	f.awaitCopies("/f", 3)
}

func TestNothingIsTrimmedUntilASurvivorIsVerified(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	// Whichever replica the namenode means to keep, for one file it is the bad one.
	for i, path := range []string{"/first", "/second"} {
		lease := f.create(path, 2)
		pipeline := f.addBlock(lease, nil)
		b := must(f.store(pipeline, 100, finalized))(t)
		must(f.Complete(f.ctx, &fspb.CompleteRequest{Lease: lease, Last: b}))(t)
		f.damage(b.Id, f.datanodes[pipeline.Nodes[i].Name])
		f.setReplication(path, 1)
		f.awaitCopies(path, 1)
	}
}

func TestDamagedLastCopiesAreKept(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	b := f.write("/f", 2, 1)
	f.damage(b.Id, f.holders(b.Id)...)
	if resp := must(f.VerifyBlock(f.ctx, &fspb.VerifyBlockRequest{BlockId: b.Id}))(t); len(resp.Bad) != 2 {
		t.Fatalf("got %v", resp)
	}
	// Once a later file has been trimmed, the replication monitor has examined the earlier files too.
	f.write("/later", 2, 1)
	f.setReplication("/later", 1)
	f.awaitCopies("/later", 1)
	if got := f.locate("/f").Blocks[0]; len(got.Nodes) != 0 || len(got.CorruptNodes) != 2 || len(f.holders(b.Id)) != 2 {
		t.Errorf("the block is %v, on %d disks", got, len(f.holders(b.Id)))
	}
}

func TestBlockReportFindsLostAndUnlistedReplicas(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	f.write("/f", 2, 30)
	only := f.write("/only", 1, 1)
	from, to := f.datanodes["dn0"], f.datanodes["dn1"]
	if f.holders(only.Id)[0] == to {
		from, to = to, from
	}
	const unknown = 1 // of an epoch that this cluster never had
	f.locked(func() {
		// A disk is moved from one machine to the other.
		to.replicas[only.Id], from.replicas = from.replicas[only.Id], map[uint64]*replica{}
		to.replicas[unknown] = &replica{Replica: &fspb.Replica{Block: &fspb.Block{Id: unknown, Stamp: 1, Length: 1}, State: finalized}}
		from.inventory++
		to.inventory++
	})
	f.awaitCopies("/f", 2)
	f.awaitCopies("/only", 1)
	if len(f.holders(unknown)) != 1 {
		t.Error("a replica was deleted for being absent from the namespace")
	}
}

func TestCopyInFlightAtFailOverDoesNotLeak(t *testing.T) {
	f := newCluster(t, 3, nil).fakeDatanodes(2)
	b := f.write("/f", 1, 1)
	// The copy arrives, but no leader is told that it finished.
	f.locked(func() {
		f.gate = func(ctx context.Context, to *fspb.LocatedBlock) error {
			_, _ = f.store(to, to.Block.Length, finalized)
			<-ctx.Done()
			return ctx.Err()
		}
	})
	f.setReplication("/f", 2)
	eventually(t, "the copy to land", func() bool { return len(f.holders(b.Id)) == 2 })
	for _, d := range f.datanodes {
		d.stop()
	}
	leader, _ := f.roles()
	leader.stop()
	f.remove("/f")
	for _, d := range f.datanodes {
		d.start()
	}
	f.awaitEmptyDisks()
}

func TestRestartedNamenodeServesLocationsAtOnce(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	f.write("/f", 2, 1)
	lease := f.create("/open", 2)
	for _, d := range f.datanodes {
		d.stop()
	}
	f.namenodes[0].stop()
	f.start(f.namenodes[0])
	nodes := f.locate("/f").Blocks[0].Nodes
	if len(nodes) != 2 || nodes[0].Liveness != fspb.Liveness_LIVENESS_SILENT {
		t.Errorf("the block is on %v", nodes)
	}
	_, err := f.AddBlock(f.ctx, &fspb.AddBlockRequest{Lease: lease})
	if wantKind(t, err, errcode.NoDatanodes); !strings.Contains(err.Error(), "dn1 at "+f.datanodes["dn1"].info.Addr) {
		t.Errorf("the error names no datanode: %v", err)
	}
}

func TestDatanodeOfAnotherClusterIsRefused(t *testing.T) {
	c := newCluster(t, 1, nil)
	node := &fspb.Datanode{StorageId: "s", Name: "foreign", Addr: "127.0.0.1:1"}
	wantKind(t, errOf(c.Register(c.ctx, &fspb.RegisterRequest{Node: node, ClusterId: "other"})), errcode.WrongCluster)
	stream := must(fspb.NewClusterServiceClient(c.direct(c.namenodes[0])).Heartbeat(c.ctx))(t)
	if err := stream.Send(&fspb.HeartbeatRequest{StorageId: "s", ClusterId: "other"}); err != nil {
		t.Fatal(err)
	}
	wantKind(t, errOf(stream.Recv()), errcode.WrongCluster)
	if list := must(c.ListDatanodes(c.ctx, &fspb.ListDatanodesRequest{}))(t); len(list.Datanodes) != 0 {
		t.Errorf("got %v", list)
	}
}

func TestEachClusterDrawsItsOwnBlockIDs(t *testing.T) {
	t.Parallel()
	ids := map[uint64]bool{}
	for range 3 { // two may share an epoch, once in eight million runs
		ids[startCluster(t, 1, nil).fakeDatanodes(1).write("/f", 1, 1).Id] = true
	}
	if len(ids) == 1 {
		t.Errorf("three clusters issued %v", ids)
	}
}

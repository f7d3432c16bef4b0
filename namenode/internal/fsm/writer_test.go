package fsm

import (
	"fmt"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// spans shows the blocks of a file from an offset, as start+length.
func (f *fixture) spans(path string, offset int64) string {
	var all []string
	for _, e := range f.locate(&fspb.LocateRequest{Path: path, Offset: offset}).Extents {
		all = append(all, fmt.Sprintf("%d+%d", e.Offset, e.Block.Length))
	}
	return fmt.Sprint(all)
}

// reopen appends to /f.
func (f *fixture) reopen(live ...uint64) (*fspb.Lease, *fsmpb.Block) {
	r := f.do(&fsmpb.Append{Request: &fspb.AppendRequest{Path: "/f", Holder: "w"}, Live: live})
	return &fspb.Lease{FileId: r.Status.Id, Holder: "w"}, r.Block
}

func TestLocateFindsShortBlocksInMidFile(t *testing.T) {
	f := newFixture(t)
	f.write("/a", 512, 100)
	f.write("/b", 7, 0, 512)
	f.do(&fspb.ConcatRequest{Target: "/a", Sources: []string{"/b"}})
	equal(t, f.tree(), "/a")
	equal(t, f.spans("/a", 0), "[0+512 512+100 612+7 619+512]")
	equal(t, f.spans("/a", 611), "[512+100 612+7 619+512]")
	equal(t, f.spans("/a", 612), "[612+7 619+512]")
	equal(t, f.spans("/a", 1131), "[]")
}

func TestConcatIsAllOrNothing(t *testing.T) {
	f := newFixture(t)
	f.write("/a", 1)
	f.write("/b", 1)
	f.write("/d/c", 1)
	f.write("/empty")
	f.create("/open")
	for source, kind := range map[string]errcode.Kind{"/a": errcode.Invalid, "/b": errcode.NotFound, "/d/c": errcode.Invalid, "/empty": errcode.Invalid, "/open": errcode.Leased} {
		_ = f.rejected(kind, &fspb.ConcatRequest{Target: "/a", Sources: []string{"/b", source}})
	}
}

func TestBlockIDsCarryTheEpoch(t *testing.T) {
	low := newFixtureInEpoch(t, 1).write("/f", 1)[0].Id
	high := newFixtureInEpoch(t, maxBlockEpoch).write("/f", 1)[0].Id
	if low == high || int64(low) <= 0 || int64(high) <= 0 {
		t.Errorf("the first blocks of two epochs are %d and %d", int64(low), int64(high))
	}
}

func TestWriterIsHeldToItsLeaseAndBlock(t *testing.T) {
	f := newFixture(t)
	lease := f.create("/f")
	b := f.addBlock(lease, nil)
	f.do(&fspb.RecordLengthRequest{Lease: lease, Last: sized(b, 100)})
	f.do(move("/f", "/g", strict))
	equal(t, f.stat("/g").Length, 100)

	_ = f.rejected(errcode.Leased, creation("/g"))
	_ = f.rejected(errcode.LeaseLost, &fspb.CompleteRequest{Lease: &fspb.Lease{FileId: lease.FileId, Holder: "other"}, Last: sized(b, 100)})
	_ = f.rejected(errcode.Fenced, &fspb.CompleteRequest{Lease: lease, Last: &fspb.Block{Id: b.Id, Stamp: b.Stamp + 1, Length: 100}})
	_ = f.rejected(errcode.Invalid, &fspb.CompleteRequest{Lease: lease, Last: sized(b, 99)})
	_ = f.rejected(errcode.Invalid, &fspb.CompleteRequest{Lease: lease, Last: sized(b, testBlockSize+1)})
	_ = f.rejected(errcode.Invalid, &fspb.CompleteRequest{Lease: lease})
	_ = f.rejected(errcode.Invalid, &fspb.AbandonBlockRequest{Lease: lease, BlockId: b.Id})
	_ = f.rejected(errcode.NoDatanodes, &fsmpb.AddBlock{Lease: lease, Previous: sized(b, 100), Pipeline: []uint64{1}})

	// A stamp that is asked for and thrown away leaves the block as it was.
	f.do(&fspb.NewStampRequest{Lease: lease, BlockId: b.Id})
	abandoned := f.addBlock(lease, sized(b, 200))
	f.do(&fspb.AbandonBlockRequest{Lease: lease, BlockId: abandoned.Id})
	equal(t, f.locationStates(abandoned), "ttt-")
	open := f.addBlock(lease, sized(b, 200))

	f.do(with(creation("/g"), func(r *fspb.CreateRequest) { r.Overwrite = true }))
	_ = f.rejected(errcode.NotFound, &fspb.CompleteRequest{Lease: lease, Last: open})
	f.reapAll()
	equal(t, f.locationStates(b)+f.locationStates(open), "ttt-ttt-")
}

func TestWriteNeedsTwoCopiesWhileTwoNodesAreNotDead(t *testing.T) {
	f := newFixture(t)
	alone := &fsmpb.AddBlock{Lease: f.create("/f"), Pipeline: []uint64{1}}
	for node := uint64(2); node <= 4; node++ {
		_ = f.rejected(errcode.NoDatanodes, alone)
		f.do(&fsmpb.SetDead{Node: node, Dead: true})
	}
	_ = f.rejected(errcode.NoDatanodes, &fsmpb.AddBlock{Lease: alone.Lease})
	equal(t, f.do(alone).RequiredCopies, 1)
}

func TestFileHasALimitOfBlocks(t *testing.T) {
	f := newFixture(t)
	lease := f.create("/f")
	last := sized(f.addBlock(lease, nil), 1)
	var cmds []*fsmpb.Command
	for range MaxBlocks {
		cmds = append(cmds, command(&fsmpb.AddBlock{Lease: lease, Previous: last, Pipeline: []uint64{1, 2}}))
		last = &fspb.Block{Id: last.Id + 1, Stamp: last.Stamp + 1, Length: 1}
	}
	results := f.batch(cmds...)
	f.ok(results[MaxBlocks-2])
	equal(t, results[MaxBlocks-1].ErrorKind, string(errcode.Limit))
	equal(t, len(f.locate(&fspb.LocateRequest{Path: "/f"}).Extents), pageSize)
	equal(t, len(f.locate(&fspb.LocateRequest{Path: "/f", MaxBlocks: 3}).Extents), 3)
	equal(t, len(f.locate(&fspb.LocateRequest{Path: "/f", MaxBlocks: 2 * pageSize}).Extents), pageSize)
}

func TestPipelineRecovery(t *testing.T) {
	f := newFixture(t)
	lease := f.create("/f")
	b := f.addBlock(lease, nil)
	stamp := f.do(&fspb.NewStampRequest{Lease: lease, BlockId: b.Id}).Stamp
	update := func(stamp uint64, pipeline ...string) *fspb.UpdatePipelineRequest {
		return &fspb.UpdatePipelineRequest{Lease: lease, BlockId: b.Id, Stamp: stamp, Pipeline: pipeline}
	}
	_ = f.rejected(errcode.Invalid, update(stamp, "3", "4"))
	f.do(&fsmpb.AddPipelineNode{Lease: lease, BlockId: b.Id, Node: 2}) // it has failed, and is back
	f.do(&fsmpb.AddPipelineNode{Lease: lease, BlockId: b.Id, Node: 4})
	equal(t, f.locationStates(b), "gggs")

	_ = f.rejected(errcode.Fenced, update(b.Stamp, "3", "4"))
	_ = f.rejected(errcode.Invalid, update(stamp+1, "3", "4"))
	_ = f.rejected(errcode.Invalid, update(stamp, "3", "3"))
	_ = f.rejected(errcode.NoDatanodes, update(stamp, "3"))
	f.do(update(stamp, "3", "1", "4"))
	equal(t, fmt.Sprint(f.locate(&fspb.LocateRequest{Path: "/f"}).Open.Block.Nodes(fsmpb.Valid)), "[3 1 4]")

	f.do(&fspb.DeleteRequest{Path: "/f", Permanent: true})
	equal(t, f.locationStates(b), "tttt")
}

func TestAppendResetsLocationsAndCancelsCopies(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 100)[0]
	copying := f.do(&fsmpb.BeginCopy{Block: b, Node: 4}).Index
	lease, _ := f.reopen(1, 2, 4)
	equal(t, f.locationStates(b), "ggss")
	f.do(&fspb.CompleteRequest{Lease: lease, Last: sized(b, 200)}) // under the same stamp

	f.observe(copying, b.Id, 4, finalized(b))
	f.observe(f.Applied(), b.Id, 3, finalized(b))
	equal(t, f.locationStates(b), "ggss")

	if _, last := f.reopen(1, 3, 4); last != nil {
		t.Errorf("a block with one live replica was reopened: %v", last)
	}
}

func TestLeaseRecovery(t *testing.T) {
	f := newFixture(t)
	f.create("/blockless")
	equal(t, f.do(&fspb.RecoverLeaseRequest{Path: "/blockless"}).Closed, true)

	lease := f.create("/f")
	b := f.addBlock(lease, nil)
	f.do(&fspb.RecordLengthRequest{Lease: lease, Last: sized(b, 100)})
	f.do(lease) // it expires
	_ = f.rejected(errcode.LeaseLost, &fspb.CompleteRequest{Lease: lease, Last: sized(b, 100)})
	_ = f.rejected(errcode.Recovering, creation("/f"))

	begin := &fsmpb.BeginRecovery{FileId: lease.FileId}
	first, second := f.do(begin).Block.RecoveryStamp, f.do(begin).Block.RecoveryStamp
	finish := func(stamp uint64, length int64, nodes ...uint64) *fsmpb.FinishRecovery {
		return &fsmpb.FinishRecovery{Block: &fspb.Block{Id: b.Id, Stamp: stamp, Length: length}, Nodes: nodes}
	}
	_ = f.rejected(errcode.Fenced, finish(first, 150, 1))
	_ = f.rejected(errcode.Invalid, finish(second, 99, 1))
	_ = f.rejected(errcode.NoDatanodes, finish(second, 150))
	f.do(finish(second, 150, 1, 3))
	equal(t, f.locationStates(b), "gsg-")
	equal(t, f.stat("/f").Open, false)
	equal(t, f.spans("/f", 0), "[0+150]")
}

func TestTruncate(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 512, 512, 512)
	_ = f.rejected(errcode.Invalid, &fspb.TruncateRequest{Path: "/f", Length: 1537})
	equal(t, f.do(&fspb.TruncateRequest{Path: "/f", Length: 1024}).Closed, true)
	equal(t, f.do(&fspb.TruncateRequest{Path: "/f", Length: 100}).Closed, false)
	equal(t, f.locationStates(b[0])+f.locationStates(b[1])+f.locationStates(b[2]), "ggg-ttt-ttt-")
	equal(t, f.stat("/f").Length, 100)

	stamp := f.do(&fsmpb.BeginRecovery{FileId: f.stat("/f").Id}).Block.RecoveryStamp
	_ = f.rejected(errcode.Invalid, &fsmpb.FinishRecovery{Block: &fspb.Block{Id: b[0].Id, Stamp: stamp, Length: 512}, Nodes: []uint64{1}})
	f.do(&fsmpb.FinishRecovery{Block: &fspb.Block{Id: b[0].Id, Stamp: stamp, Length: 100}, Nodes: []uint64{1, 2, 3}})
	equal(t, f.spans("/f", 0), "[0+100]")
}

func TestANodeRejoinsAPipelineUnlessATombstoneIsDue(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 100)[0]
	f.do(&fsmpb.BeginCopy{Block: b, Node: 4})
	f.do(&fsmpb.Trim{Block: b, AsOf: f.Applied(), Survivors: []uint64{1, 2, 3}, Victims: []uint64{4}})
	lease, _ := f.reopen(1, 2)
	equal(t, f.locationStates(b), "ggst")
	_ = f.rejected(errcode.NoDatanodes, &fsmpb.AddPipelineNode{Lease: lease, BlockId: b.Id, Node: 4})
	f.do(&fsmpb.AddPipelineNode{Lease: lease, BlockId: b.Id, Node: 3})
}

func TestABlockThatIsDamagedEverywhereIsClosedAsCorrupt(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 300)[0]
	file := f.do(&fspb.TruncateRequest{Path: "/f", Length: 100}).Status.Id
	stamp := f.do(&fsmpb.BeginRecovery{FileId: file}).Block.RecoveryStamp
	f.do(&fsmpb.FinishRecovery{Block: &fspb.Block{Id: b.Id, Stamp: stamp, Length: 100}, Corrupt: []uint64{1, 3}})
	equal(t, f.stat("/f").Open, false)
	equal(t, f.spans("/f", 0), "[0+100]")

	// A block report of the untruncated replica must not hide its valid part from readers.
	f.observe(f.Applied(), b.Id, 1, finalized(b))
	equal(t, f.locationStates(b), "csc-")
}

func TestTruncateGivesUpABlockThatAwaitsRecovery(t *testing.T) {
	f := newFixture(t)
	lease := f.create("/f")
	open := f.addBlock(lease, sized(f.addBlock(lease, nil), 512))
	f.do(&fspb.RecordLengthRequest{Lease: lease, Last: sized(open, 100)})
	_ = f.rejected(errcode.Leased, &fspb.TruncateRequest{Path: "/f", Length: 512})
	f.do(lease) // it expires
	stamp := f.do(&fsmpb.BeginRecovery{FileId: lease.FileId}).Block.RecoveryStamp
	_ = f.rejected(errcode.Recovering, &fspb.TruncateRequest{Path: "/f", Length: 513})

	equal(t, f.do(&fspb.TruncateRequest{Path: "/f", Length: 512}).Status.Open, false)
	equal(t, f.spans("/f", 0)+f.locationStates(open), "[0+512]ttt-")
	_ = f.rejected(errcode.Fenced, &fsmpb.FinishRecovery{Block: &fspb.Block{Id: open.Id, Stamp: stamp, Length: 100}, Nodes: []uint64{1}})
}

func TestANewDiskReplacesTheOldUntilThatReturns(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 100)[0]
	out := func(id string) bool {
		d := readView(f, func(v *View) *fsmpb.Datanode { return v.Datanode(id) })
		equal(t, d.Dead, d.Info.Forgotten)
		return d.Dead
	}
	f.do(&fspb.Datanode{StorageId: "new", Name: "dn1", Addr: "dn:1"})
	f.do(&fsmpb.SetDead{Node: 1}) // as a late heartbeat might cause
	equal(t, [3]bool{out("1"), out("new"), out("2")}, [3]bool{true, false, false})
	f.do(&fspb.Datanode{StorageId: "1", Name: "dn1", Addr: "dn:1"})
	equal(t, [2]bool{out("1"), out("new")}, [2]bool{false, true})
	equal(t, f.locationStates(b), "ggg-")
}

func TestAPipelineOfOneOutlivesTheClustersGrowth(t *testing.T) {
	f := newFixture(t)
	for node := range uint64(3) {
		f.do(&fsmpb.SetDead{Node: 2 + node, Dead: true})
	}
	lease := f.create("/f")
	b := f.do(&fsmpb.AddBlock{Lease: lease, Pipeline: []uint64{1}}).Block
	f.do(&fsmpb.SetDead{Node: 2})
	stamp := f.do(&fspb.NewStampRequest{Lease: lease, BlockId: b.Id}).Stamp
	_ = f.rejected(errcode.NoDatanodes, &fspb.UpdatePipelineRequest{Lease: lease, BlockId: b.Id, Stamp: stamp})
	f.do(&fspb.UpdatePipelineRequest{Lease: lease, BlockId: b.Id, Stamp: stamp, Pipeline: []string{"1"}})
}

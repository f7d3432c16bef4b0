package fsm

import (
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func (f *fixture) drained(storageID string) bool {
	return readView(f, func(v *View) bool { return v.Drained(v.Datanode(storageID)) })
}

func TestADrainingNodeIsSentNothingWhateverTheLeaderChose(t *testing.T) {
	f := newFixture(t)
	closed := f.write("/f", 100)[0]
	f.do(&fspb.DrainRequest{StorageId: "4"})
	f.do(&fspb.Datanode{StorageId: "4", Name: "dn4", Addr: "moved:1"})
	_ = f.rejected(errcode.Fenced, &fsmpb.BeginCopy{Block: closed, Node: 4})
	lease := f.create("/g")
	open := f.do(&fsmpb.AddBlock{Lease: lease, Pipeline: []uint64{4, 1, 2}}).Block.Version()
	equal(t, f.locationStates(open), "gg--")
	_ = f.rejected(errcode.NoDatanodes, &fsmpb.AddPipelineNode{Lease: lease, BlockId: open.Id, Node: 4})
	equal(t, f.drained("4"), true)

	f.do(&fspb.DrainRequest{StorageId: "4", Cancel: true})
	equal(t, f.drained("4"), false)
	f.do(&fsmpb.BeginCopy{Block: closed, Node: 4})
}

func TestADrainingNodeKeepsAReplicaUntilTheOthersHaveEnough(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 100)[0]
	trim := func(victim uint64, survivors ...uint64) *fsmpb.Trim {
		return &fsmpb.Trim{Block: b, AsOf: f.Applied(), Survivors: survivors, Victims: []uint64{victim}}
	}
	f.do(&fspb.DrainRequest{StorageId: "1"})
	f.do(&fsmpb.SetDead{Node: 4, Dead: true})
	_ = f.rejected(errcode.Fenced, trim(1, 2, 3)) // a dead node still counts towards the replicas wanted
	f.do(&fspb.ForgetRequest{StorageId: "4"})
	f.do(&fspb.DrainRequest{StorageId: "2"})
	_ = f.rejected(errcode.Invalid, &fspb.DrainRequest{StorageId: "3"})
	_ = f.rejected(errcode.Fenced, trim(1, 2))
	_ = f.rejected(errcode.Fenced, trim(3, 1, 2))

	f.do(trim(1, 3))
	equal(t, f.drained("1"), false)
	f.do(&fsmpb.AckTombstones{Node: 1, Tombstones: readView(f, func(v *View) []*fspb.Tombstone { return v.Tombstones(1, 0) })})
	equal(t, f.drained("1"), true)
}

func TestADatanodesBlocksAreListedInPages(t *testing.T) {
	f := newFixture(t)
	lease := f.create("/f")
	var last *fspb.Block
	for range pageSize + 1 {
		last = sized(f.addBlock(lease, last), 1)
	}
	list := func(after, live uint64) *fspb.ListHoldingsResponse {
		return readView(f, func(v *View) *fspb.ListHoldingsResponse {
			page, err := v.ListHoldings(&fspb.ListHoldingsRequest{StorageId: "1", After: after}, func(n uint64) bool { return n == live })
			equal(t, err, nil)
			return page
		})
	}
	first := list(0, 2)
	equal(t, len(first.Holdings), pageSize)
	equal(t, first.Holdings[0].Last, false)
	equal(t, list(0, 1).Holdings[0].Path, "/f")
	second := list(first.Next, 2)
	equal(t, len(second.Holdings) == 1 && second.Holdings[0].Open && second.Next == 0, true)
}

package state

import (
	"fmt"
	"testing"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/proto/fspb"
)

func TestABlockIsRecordedOnlyWhereItIsConfirmed(t *testing.T) {
	f := newFixture(t)
	nodes := look(f, (*View).Datanodes)
	holders := func(b *fspb.Block) string {
		return fmt.Sprint(look(f, func(v *View) []uint64 { return v.Block(b.Id).Nodes(statepb.Good) }))
	}
	lease := f.create("/a")
	first := sized(f.addBlock(lease, nil), 10)
	second := sized(f.do(&statepb.AddBlock{
		Lease: lease, Previous: first, Pipeline: []uint64{1, 2, 3}, Confirmed: []string{nodes[1].Info.StorageId},
	}).Block.Version(), 10)
	equal(t, holders(first), "[2]")

	_ = f.refused(fault.NoDatanodes, &fspb.CompleteRequest{Lease: lease, Last: second, Confirmed: []string{"a stranger"}})
	f.do(&fspb.CompleteRequest{Lease: lease, Last: second, Confirmed: []string{nodes[0].Info.StorageId, nodes[2].Info.StorageId}})
	equal(t, holders(second), "[1 3]")
}

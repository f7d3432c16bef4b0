package fsm

import (
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func TestABlockIsRecordedOnlyWhereItIsConfirmed(t *testing.T) {
	f := newFixture(t)
	lease := f.create("/a")
	first := sized(f.addBlock(lease, nil), 10)
	added := f.do(&fsmpb.AddBlock{Lease: lease, Previous: first, Pipeline: []uint64{1, 2, 3}, Confirmed: []string{"2"}})
	equal(t, f.locationStates(first), "sgs-")

	second := sized(added.Block.Version(), 10)
	_ = f.rejected(errcode.NoDatanodes, &fspb.CompleteRequest{Lease: lease, Last: second, Confirmed: []string{"4"}})
	f.do(&fspb.CompleteRequest{Lease: lease, Last: second, Confirmed: []string{"1", "3"}})
	equal(t, f.locationStates(second), "gsg-")
}

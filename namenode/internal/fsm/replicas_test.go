package fsm

import (
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func finalized(b *fspb.Block) *fsmpb.Observation {
	return &fsmpb.Observation{Replica: &fspb.Replica{Block: b, State: fspb.ReplicaState_REPLICA_STATE_FINALIZED}}
}

func absent() *fsmpb.Observation { return &fsmpb.Observation{} }

func (f *fixture) observe(asOf, block, node uint64, finding *fsmpb.Observation) {
	finding.BlockId, finding.Node = block, node
	f.do(&fsmpb.Observe{AsOf: asOf, Observations: []*fsmpb.Observation{finding}})
}

func TestObservationsChangeLocationStates(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 100)[0]
	stamped := func(stamp uint64) *fsmpb.Observation {
		return finalized(&fspb.Block{Id: b.Id, Stamp: stamp, Length: b.Length})
	}
	for _, step := range []struct {
		why     string
		node    uint64
		finding *fsmpb.Observation
		want    string
	}{
		{"a higher stamp is never judged", 1, stamped(b.Stamp + 1), "ggg-"},
		{"a lower stamp", 1, stamped(b.Stamp - 1), "sgg-"},
		{"another length", 2, finalized(sized(b, 99)), "ssg-"},
		{"lost", 3, absent(), "sss-"},
		{"not finalized", 3, with(finalized(b), func(f *fsmpb.Observation) { f.Replica.State = fspb.ReplicaState_REPLICA_STATE_INTERRUPTED }), "sss-"},
		{"found again", 3, finalized(b), "ssg-"},
		{"damaged", 3, &fsmpb.Observation{Corrupt: true}, "ssc-"},
		{"a report does not clear damage", 3, finalized(b), "ssc-"},
		{"verification does", 3, with(finalized(b), func(f *fsmpb.Observation) { f.Verified = true }), "ssg-"},
		{"absent where it was never sent", 4, absent(), "ssg-"},
		{"a replica that was not listed", 4, finalized(b), "ssgs"},
		{"counts at the second look", 4, finalized(b), "ssgg"},
	} {
		f.observe(f.Applied(), b.Id, step.node, step.finding)
		if got := f.locationStates(b); got != step.want {
			t.Fatalf("%s: got %s, want %s", step.why, got, step.want)
		}
	}
}

func TestReportChangesOnlyOlderLocationsOfClosedBlocks(t *testing.T) {
	f := newFixture(t)
	lease := f.create("/f")
	b := sized(f.addBlock(lease, nil), 100)
	whileOpen := f.Applied()
	f.observe(whileOpen, b.Id, 1, absent())
	f.do(&fspb.CompleteRequest{Lease: lease, Last: b})
	f.observe(whileOpen, b.Id, 2, absent())
	equal(t, f.locationStates(b), "ggg-")

	// One node's report does not void another's.
	asOf := f.Applied()
	f.observe(asOf, b.Id, 1, absent())
	f.observe(asOf, b.Id, 2, absent())
	equal(t, f.locationStates(b), "ssg-")
}

func TestUnknownBlockGetsNoTombstone(t *testing.T) {
	f := newFixture(t)
	unknown := &fspb.Block{Id: 12345, Stamp: 1, Length: 1}
	f.observe(f.Applied(), unknown.Id, 1, finalized(unknown))
	equal(t, f.locationStates(unknown), "----")
}

func TestTrimNeedsCurrentSurvivors(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 100)[0]
	f.observe(f.Applied(), b.Id, 3, &fsmpb.Observation{Corrupt: true})
	trim := func(survivors []uint64, victims ...uint64) *fsmpb.Trim {
		return &fsmpb.Trim{Block: b, AsOf: f.Applied(), Survivors: survivors, Victims: victims}
	}
	_ = f.rejected(errcode.Invalid, trim(nil, 3))
	_ = f.rejected(errcode.Fenced, trim([]uint64{3}, 3))
	_ = f.rejected(errcode.Fenced, trim([]uint64{4}, 3))
	_ = f.rejected(errcode.Fenced, trim([]uint64{1}, 2)) // the file's replication needs this replica

	late := trim([]uint64{1}, 3)
	f.observe(f.Applied(), b.Id, 1, absent())
	_ = f.rejected(errcode.Fenced, late)
	late = trim([]uint64{2}, 3)
	lease, _ := f.reopen(1, 2, 3, 4)
	f.do(&fspb.CompleteRequest{Lease: lease})
	f.observe(f.Applied(), b.Id, 3, with(finalized(b), func(f *fsmpb.Observation) { f.Verified = true }))
	_ = f.rejected(errcode.Fenced, late) // the replica to be trimmed has turned out to be valid

	f.do(&fspb.SetAttributesRequest{Path: "/f", Replication: new(int32(1))})
	_ = f.rejected(errcode.Fenced, trim([]uint64{2}, 2, 3))
	f.do(trim([]uint64{2}, 1, 3))
	equal(t, f.locationStates(b), "tgt-")
}

func TestNodeIsNoTargetUntilItAcknowledges(t *testing.T) {
	f := newFixture(t)
	b := f.write("/f", 100)[0]
	f.observe(f.Applied(), b.Id, 3, absent())
	buried := f.do(&fsmpb.Trim{Block: b, AsOf: f.Applied(), Survivors: []uint64{1, 2}, Victims: []uint64{3}}).Index
	ack := func(index uint64) {
		f.do(&fsmpb.AckTombstones{Node: 3, Tombstones: []*fspb.Tombstone{{BlockId: b.Id, Index: index}}})
	}

	f.observe(f.Applied(), b.Id, 3, finalized(b))
	ack(buried - 1)
	_ = f.rejected(errcode.Fenced, &fsmpb.BeginCopy{Block: b, Node: 3})
	ack(buried)
	equal(t, f.locationStates(b), "gg--")
	f.do(&fsmpb.BeginCopy{Block: b, Node: 3})
	f.do(&fspb.DeleteRequest{Path: "/f", Permanent: true})
	equal(t, f.locationStates(b), "ttt-")
}

package fsm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func nameQuota(path string, n int64) *fspb.SetAttributesRequest {
	return &fspb.SetAttributesRequest{Path: path, NameQuota: &n}
}

func spaceQuota(path string, n int64) *fspb.SetAttributesRequest {
	return &fspb.SetAttributesRequest{Path: path, SpaceQuota: &n}
}

func (f *fixture) counts(path string, names, space int64) {
	f.t.Helper()
	got := readView(f, func(v *View) *fspb.GetQuotaResponse {
		q, err := v.Quota(f.who, path)
		equal(f.t, err, nil)
		return q
	})
	equal(f.t, [2]int64{got.Names, got.Space}, [2]int64{names, space})
}

func TestANameQuotaHoldsAgainstEveryWayIn(t *testing.T) {
	f := newFixture(t)
	f.make("/q/sub/a /q/b /out/x /out/y")
	f.do(nameQuota("/q", 5))
	_ = f.rejected(errcode.NameQuota, &fspb.MkdirRequest{Path: "/q/sub/c/d", Mode: 0o755, Parents: true})
	err := f.rejected(errcode.NameQuota, move("/out", "/q/sub", into))
	equal(t, strings.HasSuffix(err.Error(), "/q is exceeded: quota=5 file count=7"), true)
	f.do(move("/out/x", "/q/sub", into))
	_ = f.rejected(errcode.NameQuota, creation("/q/c"))

	// A tree that is over its quota accepts every change that does not grow it.
	f.do(nameQuota("/q", 2))
	f.do(move("/q/sub/a", "/q/a", into))
	f.do(move("/out/y", "/q/b", replace))
	overwrite := creation("/q/a")
	overwrite.Overwrite = true
	f.do(overwrite)
	f.do(&fspb.DeleteRequest{Path: "/q/sub", Recursive: true})
	f.counts("/q", 3, 0)

	f.do(move("/q", "/moved", into))
	_ = f.rejected(errcode.NameQuota, creation("/moved/c"))
	f.do(nameQuota("/moved", -1))
	f.do(creation("/moved/c"))
}

func TestASpaceQuotaCountsReplicasAndOpenBlocks(t *testing.T) {
	const block = 3 * testBlockSize
	f := newFixture(t)
	f.make("/q/sub/")
	f.do(spaceQuota("/q", 2*block))
	lease := f.create("/q/sub/f")
	first := f.addBlock(lease, nil)
	f.counts("/q", 3, block)
	second := f.addBlock(lease, sized(first, testBlockSize))
	_ = f.rejected(errcode.SpaceQuota, &fsmpb.AddBlock{Lease: lease, Previous: sized(second, 1), Pipeline: []uint64{1, 2, 3}})
	f.do(&fspb.CompleteRequest{Lease: lease, Last: sized(second, 100)})
	f.counts("/", 4, block+300)

	f.write("/big", testBlockSize)
	_ = f.rejected(errcode.SpaceQuota, move("/big", "/q", into))
	_ = f.rejected(errcode.SpaceQuota, &fspb.SetAttributesRequest{Path: "/q/sub/f", Replication: new(int32(6))})
	f.do(spaceQuota("/q", 0))
	_ = f.rejected(errcode.SpaceQuota, &fsmpb.Append{Request: &fspb.AppendRequest{Path: "/q/sub/f", Holder: "w"}, Live: []uint64{1, 2, 3}})

	// A truncation opens a block, yet must work in a tree that is past its quota.
	f.do(&fspb.TruncateRequest{Path: "/q/sub/f", Length: testBlockSize + 10})
	b := f.do(&fsmpb.BeginRecovery{FileId: lease.FileId}).Block
	f.do(&fsmpb.FinishRecovery{Block: &fspb.Block{Id: b.Id, Stamp: b.RecoveryStamp, Length: 10}, Nodes: []uint64{1, 2}})
	f.do(&fspb.SetAttributesRequest{Path: "/q/sub/f", Replication: new(int32(1))})
	f.counts("/q", 3, testBlockSize+10)
}

func TestADeletedTreeStopsCountingAtOnceAndOnlyOnce(t *testing.T) {
	f := newFixture(t)
	f.write("/kept", 7)
	for i := range 2 * reapAtOnce {
		f.addBlock(f.create(fmt.Sprint("/tree/open", i)), nil)
	}
	f.addBlock(f.create("/open"), nil)
	f.do(&fspb.DeleteRequest{Path: "/open"})
	f.do(&fspb.DeleteRequest{Path: "/tree", Recursive: true})
	f.counts("/", 2, 21)
	equal(t, f.reapAll(), 1)
	f.counts("/", 2, 21)
}

func TestOnlyASuperuserSetsQuotasAndOnlyOnDirectories(t *testing.T) {
	f := newFixture(t)
	f.make("/q/f")
	f.do(&fspb.SetAttributesRequest{Path: "/q", Owner: new("ada")})
	_ = f.rejected(errcode.NotDirectory, spaceQuota("/q/f", 1))
	_ = f.rejected(errcode.Invalid, nameQuota("/q", 0))
	f.who = &fsmpb.Caller{User: "ada"}
	_ = f.rejected(errcode.Permission, nameQuota("/q", -1))
}

func TestAJobsOutputCountsWhereItIsPublished(t *testing.T) {
	f := jobFixture(t, "/staged/ /q/")
	f.write("/attempt/part", 100)
	f.do(commit("/attempt", "task"))
	f.do(nameQuota("/q", 3))
	_ = f.rejected(errcode.NameQuota, publish("/q/out", false)) // its _SUCCESS is one too many
	f.do(nameQuota("/q", 4))
	f.do(publish("/q/out", false))
	f.counts("/q", 4, 300)
	f.counts("/", 5, 300)
}

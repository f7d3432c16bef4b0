package namenode

import (
	"slices"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

func TestVersion1TokensAreIssuedOnlyForDatanodesThatNeedThem(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	lease := f.create("/f", 2)
	last := must(f.store(f.addBlock(lease, nil), 100, finalized))(t)
	must(f.Complete(f.ctx, &fspb.CompleteRequest{Lease: lease, Last: last}))(t)
	version1 := func() bool {
		return auth.IsVersion1(must(f.Locate(f.ctx, &fspb.LocateRequest{Path: "/f"}))(t).Blocks[0].Token)
	}
	if version1() {
		t.Error("a version 1 token was issued, though every datanode knows version 2")
	}

	old := f.datanodes["dn1"]
	f.locked(func() { old.notUpgraded = true })
	eventually(t, "a version 1 token to read", version1)
	if !auth.IsVersion1(f.addBlock(f.create("/mixed", 2), nil).Token) {
		t.Error("a mixed pipeline got a token that one of its datanodes cannot read")
	}
	f.locked(func() { old.notUpgraded = false })
	eventually(t, "a version 2 token", func() bool { return !version1() })

	// A namenode that has not yet heard from the datanodes goes by their registrations.
	for _, d := range f.datanodes {
		d.stop()
	}
	f.namenodes[0].stop()
	f.start(f.namenodes[0])
	if version1() {
		t.Error("a version 1 token was issued after a restart")
	}
}

func TestARecoveryTokenNamesOnlyThePipelineAndThoseJoiningIt(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(5)
	lease := f.create("/f", 3)
	b := f.addBlock(lease, nil)
	wantNodes := func(want ...string) uint64 {
		t.Helper()
		resp := must(f.NewStamp(f.ctx, &fspb.NewStampRequest{Lease: lease, BlockId: b.Block.Id}))(t)
		var got []string
		for _, n := range must(auth.Secret(credential).OpenToken(f.id, resp.Token))(t).Nodes {
			got = append(got, n.StorageId)
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("the token names %v, want %v", got, want)
		}
		return resp.Stamp
	}
	failed, kept := b.Nodes[0].StorageId, []string{b.Nodes[1].StorageId, b.Nodes[2].StorageId}
	add := &fspb.AddPipelineNodeRequest{Lease: lease, BlockId: b.Block.Id, Pipeline: kept, Exclude: []string{failed}}
	kept = append(kept, must(f.AddPipelineNode(f.ctx, add))(t).Node.StorageId)
	stamp := wantNodes(failed, kept[0], kept[1], kept[2])
	must(f.UpdatePipeline(f.ctx, &fspb.UpdatePipelineRequest{Lease: lease, BlockId: b.Block.Id, Stamp: stamp, Pipeline: kept}))(t)
	wantNodes(kept...)
}

func TestAReplicaIsNotReopenedWhileItsBlockIsBeingClosed(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(1)
	lease := f.create("/f", 1)
	b := f.addBlock(lease, nil)
	last := must(f.store(b, 100, finalized))(t)
	token := &fspb.CheckBlockTokenRequest{Claims: must(auth.Secret(credential).OpenToken(f.id, b.Token))(t)}
	must(f.CheckBlockToken(f.ctx, token))(t)

	meanwhile := make(chan error, 1)
	f.locked(func() {
		f.datanodes["dn0"].checking = func() {
			select {
			case meanwhile <- errOf(f.CheckBlockToken(f.ctx, token)):
			default:
			}
		}
	})
	must(f.Complete(rpc.WithOrigin(f.ctx, rpc.Origin{Protocol: "ipc"}), &fspb.CompleteRequest{Lease: lease, Last: last}))(t)
	select {
	case err := <-meanwhile:
		wantKind(t, err, errcode.Unauthenticated)
	default:
		t.Error("the datanode was not asked for its replica")
	}
}

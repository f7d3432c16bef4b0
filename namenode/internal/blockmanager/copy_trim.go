package blockmanager

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/datanodeclient"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// copy adds a replica of a closed block on the datanode to, from the first of sources that can send
// it. The target is committed to the log before any byte is sent, so that even a later leader knows
// to delete a partial copy.
func (m *Manager) copy(ctx context.Context, b *fsmpb.Block, sources []placement.Node, to placement.Node) error {
	op := &fsmpb.Command_BeginCopy{BeginCopy: &fsmpb.BeginCopy{Block: b.Version(), Node: to.Number}}
	begun, err := m.term.Propose(ctx, &fsmpb.Command{Op: op})
	if err != nil {
		return err
	}
	var failed error
	for _, from := range sources[:min(len(sources), maxSources)] {
		if err = m.send(ctx, b, from, to, begun.Index); err == nil {
			arrived := &fspb.Replica{Block: b.Version(), State: fspb.ReplicaState_REPLICA_STATE_FINALIZED}
			_, err = m.observe(ctx, begun.Index, &fsmpb.Observation{BlockId: b.Id, Node: to.Number, Replica: arrived})
			return err
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

// send tells one datanode to copy b to another. index is that of the BeginCopy entry that recorded
// the target. If the source's replica turns out to be corrupt or missing, send commits that too.
func (m *Manager) send(ctx context.Context, b *fsmpb.Block, from, to placement.Node, index uint64) error {
	copyReplica := func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		claims := &fspb.BlockClaims{
			Block: b.Id, Operation: fspb.BlockOperation_BLOCK_OPERATION_COPY, Index: index, Stamp: b.Stamp, Length: b.Length,
		}
		_, err := dn.CopyReplica(ctx, &fspb.CopyReplicaRequest{Target: target, Block: &fspb.LocatedBlock{
			Block:     b.Version(),
			Nodes:     []*fspb.Datanode{to.Info},
			Token:     m.Token(claims, []placement.Node{to}),
			ClusterId: target.ClusterId,
		}})
		return err
	}
	err := m.datanodes.Call(ctx, from, datanodeclient.BulkTimeout, copyReplica)
	if corrupt := errors.Is(err, errcode.Corrupt); corrupt || errors.Is(err, errcode.NotFound) {
		_, _, logErr := m.inspect(ctx, b.Id, []placement.Node{from}, func(placement.Node) bool { return corrupt })
		return errors.Join(err, logErr)
	}
	return err
}

func staleAmong(b *fsmpb.Block, nodes []placement.Node) []placement.Node {
	return placement.Filter(nodes, func(n placement.Node) bool { return b.On(n.Number).GetState() == fsmpb.Stale })
}

// errNoSurvivor makes the monitor back off from a block whose only reachable replicas are stale or
// corrupt.
var errNoSurvivor = errors.New("no live datanode has a valid replica")

// trimExcess deletes a block's excess replicas, after every survivor (a datanode that is to keep
// its replica) has confirmed its replica and one survivor, chosen at random, has verified its
// checksums. Datanodes with stale locations are asked too, because a copy may have arrived without
// being recorded. If any reply differs from the recorded state, trimExcess commits the correction
// and deletes nothing.
func (m *Manager) trimExcess(ctx context.Context, b *fsmpb.Block, asOf uint64, h placement.Health) error {
	var verifier uint64
	if len(h.Survivors) > 0 {
		verifier = h.Survivors[rand.IntN(len(h.Survivors))].Number
	}
	asked := slices.Concat(h.Survivors, staleAmong(b, h.Excess))
	replies, changed, err := m.inspect(ctx, b.Id, asked, func(n placement.Node) bool { return n.Number == verifier })
	switch {
	case err != nil || changed:
		return err
	case len(h.Survivors) == 0:
		return errNoSurvivor
	}
	for i, reply := range replies {
		// A replica with a newer generation stamp than the namenode has recorded holds a change that the namenode's state
		// lacks, so it must not be deleted.
		survivor, ahead := i < len(h.Survivors), reply.Replica.GetBlock().GetStamp() > b.Stamp
		if ahead || survivor && !b.Matches(reply.Replica) {
			return cmp.Or(reply.Err, errcode.Fenced.Errorf("datanode %s holds another version of it", reply.Node.Info.Name))
		}
	}
	trim := &fsmpb.Trim{
		Block: b.Version(), AsOf: asOf,
		Survivors: placement.Numbers(h.Survivors), Victims: placement.Numbers(h.Excess),
	}
	_, err = m.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_Trim{Trim: trim}})
	return err
}

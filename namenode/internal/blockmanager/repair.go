package blockmanager

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// Token returns permission to reach a block. To write it, index must be that of
// an entry that listed the nodes it is written to.
func (s *Steward) Token(block uint64, access auth.Access, index uint64) *fspb.BlockToken {
	return s.Secret.IssueToken(s.State.ClusterID(), auth.Claims{Block: block, Access: access, Index: index, Expires: time.Now().Add(auth.TokenLifetime)})
}

// copy gives a closed block one more replica, from the first of sources that can
// send it. The target is logged first, so that whatever lands there can be
// deleted, whoever leads by then.
func (s *Steward) copy(ctx context.Context, b *fsmpb.Block, sources []placement.Node, to placement.Node) error {
	begun, err := s.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_BeginCopy{BeginCopy: &fsmpb.BeginCopy{Block: b.Version(), Node: to.Number}}})
	if err != nil {
		return err
	}
	var failed error
	for _, from := range sources[:min(len(sources), maxSources)] {
		if err = s.send(ctx, b, from, to, begun.Index); err == nil {
			arrived := &fspb.Replica{Block: b.Version(), State: fspb.ReplicaState_REPLICA_STATE_FINALIZED}
			_, err = s.observe(ctx, begun.Index, &fsmpb.Finding{BlockId: b.Id, Node: to.Number, Replica: arrived})
			return err
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

// send has one datanode copy b to another, which the entry at index has listed.
func (s *Steward) send(ctx context.Context, b *fsmpb.Block, from, to placement.Node, index uint64) error {
	err := s.call(ctx, from, slowCall, func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		_, err := dn.CopyReplica(ctx, &fspb.CopyReplicaRequest{Target: target, Block: &fspb.LocatedBlock{
			Block: b.Version(), Nodes: []*fspb.Datanode{to.Info}, Token: s.Token(b.Id, auth.Write, index), ClusterId: target.ClusterId,
		}})
		return err
	})
	if damaged := errors.Is(err, errcode.Corrupt); damaged || errors.Is(err, errcode.NotFound) {
		_, _, logErr := s.inspect(ctx, b.Id, []placement.Node{from}, func(placement.Node) bool { return damaged })
		return errors.Join(err, logErr)
	}
	return err
}

func strays(b *fsmpb.Block, nodes []placement.Node) []placement.Node {
	return placement.Filter(nodes, func(n placement.Node) bool { return b.On(n.Number).GetStanding() == fsmpb.Stray })
}

// errUnvouched rests a block whose waste is all that can be reached of it.
var errUnvouched = errors.New("no live datanode has a sound replica")

// review trims a block's waste, once every survivor has confirmed its replica
// and one has verified it. Strays are asked too, since one may be a copy that
// arrived unrecorded. If anything is not as listed, only that is logged.
func (s *Steward) review(ctx context.Context, b *fsmpb.Block, asOf uint64, h placement.Health) error {
	var witness uint64
	if len(h.Survivors) > 0 {
		witness = h.Survivors[rand.IntN(len(h.Survivors))].Number
	}
	answers, changed, err := s.inspect(ctx, b.Id, slices.Concat(h.Survivors, strays(b, h.Waste)), func(n placement.Node) bool { return n.Number == witness })
	switch {
	case err != nil || changed:
		return err
	case len(h.Survivors) == 0:
		return errUnvouched
	}
	for i, a := range answers {
		// A stray with a higher stamp knows something that this state does not.
		survivor, ahead := i < len(h.Survivors), a.Replica.GetBlock().GetStamp() > b.Stamp
		if ahead || survivor && !b.Matches(a.Replica) {
			return cmp.Or(a.Err, errcode.Fenced.Errorf("datanode %s holds another version of it", a.Node.Info.Name))
		}
	}
	trim := &fsmpb.Trim{Block: b.Version(), AsOf: asOf, Survivors: placement.Numbers(h.Survivors), Victims: placement.Numbers(h.Waste)}
	_, err = s.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_Trim{Trim: trim}})
	return err
}

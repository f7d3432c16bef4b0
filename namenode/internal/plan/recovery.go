package plan

import (
	"slices"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/proto/fspb"
)

// An Answer is what one node of an open block's pipeline said of its replica.
type Answer struct {
	Node Node
	// Err is set if the node did not answer, or found its replica damaged.
	Err error
	// Replica is nil if the node holds none.
	Replica *fspb.Replica
}

// holds reports whether the node has all that is recorded of b.
func (a Answer) holds(b *statepb.Block) bool {
	held := a.Replica.GetBlock()
	return a.Err == nil && held != nil && held.Stamp >= b.Stamp && held.Length >= b.Length
}

func (a Answer) length() int64 { return a.Replica.GetBlock().GetLength() }

// Recover returns the length at which to close b, and the nodes to cut to it,
// given an answer for each node of its pipeline. A length of zero drops the
// block. It fails if the block should wait for nodes that may know more.
func Recover(b *statepb.Block, answers []Answer) (length int64, nodes []Node, err error) {
	var failed, awaited bool
	seen := b.Length // what readers may have seen, and so must stay
	for _, a := range answers {
		failed = failed || a.Err != nil
		awaited = awaited || a.Err != nil && !a.Node.Dead() && fault.KindOf(a.Err) != fault.Corrupt
		if a.holds(b) && !b.Truncating && a.Replica.State == fspb.ReplicaState_REPLICA_STATE_WRITING {
			seen = max(seen, min(a.Replica.VisibleLength, a.length()))
		}
	}
	lengths := map[fspb.ReplicaState][]int64{}
	for _, a := range answers {
		if a.holds(b) && a.length() >= seen {
			lengths[a.Replica.State] = append(lengths[a.Replica.State], a.length())
		}
	}
	finalized := lengths[fspb.ReplicaState_REPLICA_STATE_FINALIZED]
	writing := lengths[fspb.ReplicaState_REPLICA_STATE_WRITING]
	interrupted := lengths[fspb.ReplicaState_REPLICA_STATE_INTERRUPTED]

	switch {
	case len(lengths) > 0 && b.Truncating:
		length = b.Length
	case len(finalized) > 0:
		length = slices.Max(finalized)
	case len(writing) > 0:
		length = slices.Min(writing) // each has all that was acknowledged
	case len(interrupted) > 0 && !awaited:
		length = slices.Max(interrupted) // each may have lost what was not synced
	case failed:
		return 0, nil, fault.NoDatanodes.Errorf("block %d must wait for datanodes of its pipeline that have not answered", b.Id)
	case b.Length > 0:
		return 0, nil, fault.NoDatanodes.Errorf("no datanode of its pipeline has the %d recorded bytes of block %d", b.Length, b.Id)
	}
	for _, a := range answers {
		if length > 0 && a.holds(b) && a.length() >= length {
			nodes = append(nodes, a.Node)
		}
	}
	return length, nodes, nil
}

// Visible returns how much of the open block b may be read, given some answers
// from its pipeline. It is sure if the other nodes have nothing to add.
func Visible(b *statepb.Block, answers []Answer) (length int64, sure bool) {
	length = b.Length
	for _, a := range answers {
		if a.holds(b) {
			length = max(length, a.Replica.VisibleLength)
			sure = sure || a.Replica.State != fspb.ReplicaState_REPLICA_STATE_INTERRUPTED
		}
	}
	return length, sure
}

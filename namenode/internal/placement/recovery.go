package placement

import (
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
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
func (a Answer) holds(b *fsmpb.Block) bool {
	held := a.Replica.GetBlock()
	return a.Err == nil && held != nil && held.Stamp >= b.Stamp && held.Length >= b.Length
}

func (a Answer) length() int64 { return a.Replica.GetBlock().GetLength() }

// Damaged reports whether the node found its replica damaged.
func (a Answer) Damaged() bool { return errcode.KindOf(a.Err) == errcode.Corrupt }

// Silent reports whether the node did not answer.
func (a Answer) Silent() bool { return a.Err != nil && !a.Damaged() }

// A Verdict says how to close an open block.
type Verdict struct {
	Length int64 // zero drops the block
	// Nodes are to be cut to Length. If there are none, Damaged are all that is
	// left of the block.
	Nodes, Damaged []Node
}

// Recover says how to close b, given an answer for each node of its pipeline. It
// fails if the block should wait for nodes that may know more.
func Recover(b *fsmpb.Block, answers []Answer) (Verdict, error) {
	var damaged []Node
	var unheard, awaited, empty bool
	seen := b.Length // what readers may have seen, and so must stay
	for _, a := range answers {
		switch {
		case a.Damaged():
			damaged = append(damaged, a.Node)
		case a.Silent():
			unheard, awaited = true, awaited || !a.Node.Dead()
		case a.Replica == nil:
			empty = true
		case a.holds(b) && !b.Truncating && a.Replica.State == fspb.ReplicaState_REPLICA_STATE_WRITING:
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

	var v Verdict
	switch {
	case len(lengths) > 0 && b.Truncating:
		v.Length = b.Length
	case len(finalized) > 0:
		v.Length = slices.Max(finalized)
	case len(writing) > 0:
		v.Length = slices.Min(writing) // each has all that was acknowledged
	case len(interrupted) > 0 && !awaited:
		v.Length = slices.Max(interrupted) // each may have lost what was not synced
	case b.Length == 0 && empty && !awaited:
		// A byte that was synced would be on every node, so the dead have none.
	case awaited:
		return v, errcode.NoDatanodes.Errorf("block %d waits for datanodes of its pipeline that do not answer", b.Id)
	case unheard:
		return v, errcode.NoDatanodes.Errorf("block %d waits for dead datanodes of its pipeline, since no other has a sound replica", b.Id)
	case len(damaged) > 0:
		return Verdict{Length: b.Length, Damaged: damaged}, nil
	case b.Length > 0:
		return v, errcode.NoDatanodes.Errorf("no datanode of its pipeline has the %d recorded bytes of block %d", b.Length, b.Id)
	}
	for _, a := range answers {
		if v.Length > 0 && a.holds(b) && a.length() >= v.Length {
			v.Nodes = append(v.Nodes, a.Node)
		}
	}
	return v, nil
}

// Visible returns how much of the open block b may be read, given some answers
// from its pipeline. It is sure if the other nodes have nothing to add.
func Visible(b *fsmpb.Block, answers []Answer) (length int64, sure bool) {
	length = b.Length
	for _, a := range answers {
		if a.holds(b) {
			length = max(length, a.Replica.VisibleLength)
			sure = sure || a.Replica.State != fspb.ReplicaState_REPLICA_STATE_INTERRUPTED
		}
	}
	return length, sure
}

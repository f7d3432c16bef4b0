package placement

import (
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// A ReplicaReply is what one datanode answered when asked about its replica of a block.
type ReplicaReply struct {
	Node Node
	// Err is set if the datanode did not answer, or found its replica corrupt.
	Err error
	// Replica is nil if the node holds none.
	Replica *fspb.Replica
}

// holds reports whether the datanode has a replica with at least block b's recorded generation stamp and length.
func (r ReplicaReply) holds(b *fsmpb.Block) bool {
	held := r.Replica.GetBlock()
	return r.Err == nil && held != nil && held.Stamp >= b.Stamp && held.Length >= b.Length
}

func (r ReplicaReply) length() int64 { return r.Replica.GetBlock().GetLength() }

// Corrupt reports whether the datanode found its replica corrupt.
func (r ReplicaReply) Corrupt() bool { return errcode.KindOf(r.Err) == errcode.Corrupt }

// Silent reports whether the node did not answer.
func (r ReplicaReply) Silent() bool { return r.Err != nil && !r.Corrupt() }

// A RecoveryPlan says how block recovery closes an open block.
type RecoveryPlan struct {
	Length int64 // the length at which the block is closed; zero drops the block
	// Nodes are the datanodes whose replicas are to be truncated to Length and finalized. If there are
	// none, Corrupt lists the datanodes whose corrupt replicas are all that is left of the block.
	Nodes, Corrupt []Node
}

// PlanRecovery chooses the length at which the open block b is closed, given a reply from each
// datanode of its pipeline. It fails if recovery should wait for datanodes that did not answer and
// may hold more of the block.
func PlanRecovery(b *fsmpb.Block, replies []ReplicaReply) (RecoveryPlan, error) {
	var corrupt []Node
	var unheard, awaited, empty bool
	seen := b.Length // the bytes that readers may have seen, which must be kept
	for _, r := range replies {
		switch {
		case r.Corrupt():
			corrupt = append(corrupt, r.Node)
		case r.Silent():
			unheard, awaited = true, awaited || !r.Node.Dead()
		case r.Replica == nil:
			empty = true
		case r.holds(b) && !b.Truncating && r.Replica.State == fspb.ReplicaState_REPLICA_STATE_WRITING:
			seen = max(seen, min(r.Replica.VisibleLength, r.length()))
		}
	}
	lengths := map[fspb.ReplicaState][]int64{}
	for _, r := range replies {
		if r.holds(b) && r.length() >= seen {
			lengths[r.Replica.State] = append(lengths[r.Replica.State], r.length())
		}
	}
	finalized := lengths[fspb.ReplicaState_REPLICA_STATE_FINALIZED]
	writing := lengths[fspb.ReplicaState_REPLICA_STATE_WRITING]
	interrupted := lengths[fspb.ReplicaState_REPLICA_STATE_INTERRUPTED]

	var plan RecoveryPlan
	switch {
	case len(lengths) > 0 && b.Truncating:
		plan.Length = b.Length
	case len(finalized) > 0:
		plan.Length = slices.Max(finalized)
	case len(writing) > 0:
		// Every replica that is still being written has all the acknowledged bytes, so the shortest
		// is long enough.
		plan.Length = slices.Min(writing)
	case len(interrupted) > 0 && !awaited:
		// The remaining replicas were being written when their datanodes restarted, and may have lost unsynced bytes, so
		// recover the block at the longest replica's length.
		plan.Length = slices.Max(interrupted)
	case b.Length == 0 && empty && !awaited:
		// Drop the block. A synced byte would be on every datanode, and one datanode has no replica, so
		// the dead datanodes have no synced bytes either.
	case awaited:
		return plan, errcode.NoDatanodes.Errorf("block %d waits for datanodes of its pipeline that do not answer", b.Id)
	case unheard:
		return plan, errcode.NoDatanodes.Errorf("block %d waits for dead datanodes of its pipeline, since no other has "+
			"a valid replica", b.Id)
	case len(corrupt) > 0:
		return RecoveryPlan{Length: b.Length, Corrupt: corrupt}, nil
	case b.Length > 0:
		return plan, errcode.NoDatanodes.Errorf("no datanode of its pipeline has the %d recorded bytes of block %d",
			b.Length, b.Id)
	}
	for _, r := range replies {
		if plan.Length > 0 && r.holds(b) && r.length() >= plan.Length {
			plan.Nodes = append(plan.Nodes, r.Node)
		}
	}
	return plan, nil
}

// VisibleLength returns how many bytes of the open block b may be read, given replies from some
// datanodes of its pipeline. sure is true if asking the remaining datanodes is unnecessary.
func VisibleLength(b *fsmpb.Block, replies []ReplicaReply) (length int64, sure bool) {
	length = b.Length
	for _, r := range replies {
		if r.holds(b) {
			length = max(length, r.Replica.VisibleLength)
			sure = sure || r.Replica.State != fspb.ReplicaState_REPLICA_STATE_INTERRUPTED
		}
	}
	return length, sure
}

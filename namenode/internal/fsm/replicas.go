package fsm

import (
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// BlocksOn returns one page of the IDs of the blocks that have a location on a datanode, starting
// with the first ID greater than after.
func (v *View) BlocksOn(node, after uint64) []uint64 {
	var page []uint64
	for k := range datanodeBlocks.Scan(v.tx, kvstore.IDs(node), kvstore.IDs(after+1)) {
		if page = append(page, k.ID()); len(page) == pageSize {
			break
		}
	}
	return page
}

// Tombstones returns one page of the orders to delete replicas that a datanode has yet to
// acknowledge, for block IDs greater than after.
func (v *View) Tombstones(node, after uint64) []*fspb.Tombstone {
	var page []*fspb.Tombstone
	for _, tombstone := range tombstones.Scan(v.tx, kvstore.IDs(node), kvstore.IDs(after+1)) {
		if page = append(page, tombstone); len(page) == pageSize {
			break
		}
	}
	return page
}

// HasTombstones reports whether a datanode has yet to delete some replica.
func (v *View) HasTombstones(node uint64) bool {
	k, _ := tombstones.First(v.tx, kvstore.IDs(node), nil)
	return k != nil
}

// CanReceive reports whether b may be sent to a datanode. The datanode must have no location of b,
// and no unacknowledged deletion order (tombstone) that could delete the new replica.
func (v *View) CanReceive(b *fsmpb.Block, node uint64) bool {
	return b.On(node) == nil && tombstones.Get(v.tx, kvstore.IDs(node, b.Id)) == nil
}

// CanJoin reports whether a datanode may be added to the pipeline of the open block b. A datanode
// that dropped out of the pipeline may rejoin: it still has a location, so it has no tombstone, and
// none is made while the block is open.
func (v *View) CanJoin(b *fsmpb.Block, node uint64) bool {
	return b.On(node) != nil || v.CanReceive(b, node)
}

func (t *txn) ackTombstones(op *fsmpb.AckTombstones) {
	for _, acked := range op.Tombstones {
		k := kvstore.IDs(op.Node, acked.BlockId)
		if tombstones.Get(t.tx, k).GetIndex() == acked.Index {
			tombstones.Delete(t.tx, k)
			// Have the replication monitor examine the block again. Its tombstone kept this
			// datanode from being the target of a copy, and the block may have been waiting for a
			// target.
			t.changes.Blocks = append(t.changes.Blocks, acked.BlockId)
		}
	}
}

func errChanged(id uint64) error {
	return errcode.Fenced.Errorf("block %d has changed meanwhile", id)
}

// beginCopy records a stale location on the target of a copy. The location becomes valid once the
// replica is observed to match, and is trimmed if the copy never arrives.
func (t *txn) beginCopy(op *fsmpb.BeginCopy) error {
	b := t.Block(op.Block.GetId())
	if !b.IsClosedAt(op.Block) || !t.CanReceive(b, op.Node) || t.draining(op.Node) {
		return errChanged(op.Block.GetId())
	}
	t.setLocationState(b, op.Node, fsmpb.Stale)
	t.putBlock(b)
	return nil
}

// ChangesState reports whether an Observe command with o would change the state of a location.
func (v *View) ChangesState(asOf uint64, o *fsmpb.Observation) bool {
	b := v.Block(o.BlockId)
	return v.stateAfter(b, asOf, o) != b.On(o.Node).GetState()
}

func (t *txn) observe(op *fsmpb.Observe) {
	for _, o := range op.Observations {
		b := t.Block(o.BlockId)
		if s := t.stateAfter(b, op.AsOf, o); s != b.On(o.Node).GetState() {
			t.setLocationState(b, o.Node, s)
			t.putBlock(b)
			if t.replicaNewerThanBackup(b, o.Replica) {
				t.adoptNewerReplica(b, o.Node, o.Replica.Block)
			}
		}
	}
}

// stateAfter returns the state that b's location on a datanode should have, given what the datanode
// reported in o at some time after entry asOf. b is nil for an unknown block.
func (v *View) stateAfter(b *fsmpb.Block, asOf uint64, o *fsmpb.Observation) fsmpb.LocationState {
	l := b.On(o.Node)
	was := l.GetState()
	switch {
	case b == nil:
		// A replica of an unknown block is never deleted, because this state may have been restored from
		// a backup that is older than the replica.
		return was
	case b.Open, l.GetIndex() > asOf, o.Replica.GetBlock().GetStamp() > b.Stamp && !v.replicaNewerThanBackup(b, o.Replica):
		return was
	case l == nil:
		// The block has no location on this datanode. The reported replica may have been deleted as
		// excess since the report, so it is recorded as stale, and becomes valid only when a second
		// report confirms it.
		if o.Replica != nil && v.CanReceive(b, o.Node) {
			return fsmpb.Stale
		}
		return was
	case o.Corrupt && was != fsmpb.Stale:
		return fsmpb.Corrupt
	case was == fsmpb.Corrupt && o.Replica.GetBlock().GetStamp() == b.Stamp && !o.Verified:
		// A replica that is recorded as corrupt stays so until its checksums are verified. A wrong
		// length does not make it stale, because block recovery cannot truncate a corrupt replica
		// to the block's length.
		return was
	case !b.Matches(o.Replica):
		return fsmpb.Stale
	}
	return fsmpb.Valid
}

// trim orders the deletion of the replicas on op.Victims, by turning their locations into
// tombstones. It is rejected if the block, or any location that the leader based its decision on,
// has changed since entry op.AsOf.
func (t *txn) trim(op *fsmpb.Trim) error {
	b := t.Block(op.Block.GetId())
	if !b.IsClosedAt(op.Block) {
		return errChanged(op.Block.GetId())
	}
	if len(op.Survivors) == 0 {
		return errcode.Invalid.Errorf("block %d would be left with no replica", b.Id)
	}
	for _, node := range op.Survivors {
		if l := b.On(node); l.GetState() != fsmpb.Valid || l.Index > op.AsOf || slices.Contains(op.Victims, node) {
			return errChanged(b.Id)
		}
	}
	for _, node := range op.Victims {
		l := b.On(node)
		if l == nil || l.Index > op.AsOf || l.State == fsmpb.Valid && !t.canRemoveReplica(b, node, op.Survivors) {
			return errChanged(b.Id)
		}
		t.addTombstone(b, node)
	}
	t.putBlock(b)
	return nil
}

package fsm

import (
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// Holdings returns one page of the blocks that have a location on a datanode,
// after the given one.
func (v *View) Holdings(node, after uint64) []uint64 {
	var page []uint64
	for k := range holdings.Scan(v.tx, kvstore.IDs(node), kvstore.IDs(after+1)) {
		if page = append(page, k.ID()); len(page) == pageSize {
			break
		}
	}
	return page
}

// Tombstones returns one page of those that a datanode has yet to acknowledge, for
// the blocks after the given one.
func (v *View) Tombstones(node, after uint64) []*fspb.Tombstone {
	var page []*fspb.Tombstone
	for _, stone := range tombstones.Scan(v.tx, kvstore.IDs(node), kvstore.IDs(after+1)) {
		if page = append(page, stone); len(page) == pageSize {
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

// CanReceive reports whether b may be sent to a datanode: the node has no
// location of it, and has acknowledged any tombstone.
func (v *View) CanReceive(b *fsmpb.Block, node uint64) bool {
	return b.On(node) == nil && tombstones.Get(v.tx, kvstore.IDs(node, b.Id)) == nil
}

// CanJoin reports whether a datanode may be added to the pipeline of the open
// block b. One that has a location of it has no tombstone, and gets none while
// the block is open, so it may come back.
func (v *View) CanJoin(b *fsmpb.Block, node uint64) bool {
	return b.On(node) != nil || v.CanReceive(b, node)
}

func (t *txn) ackTombstones(op *fsmpb.AckTombstones) {
	for _, acked := range op.Tombstones {
		k := kvstore.IDs(op.Node, acked.BlockId)
		if tombstones.Get(t.tx, k).GetIndex() == acked.Index {
			tombstones.Delete(t.tx, k)
			t.changes.Blocks = append(t.changes.Blocks, acked.BlockId) // it may be waiting for this target
		}
	}
}

func errChanged(id uint64) error {
	return errcode.Fenced.Errorf("block %d has changed meanwhile", id)
}

// beginCopy lists the target as stray. It becomes good once it is observed to
// match, and is trimmed if the copy never arrives.
func (t *txn) beginCopy(op *fsmpb.BeginCopy) error {
	b := t.Block(op.Block.GetId())
	if !b.IsClosedAt(op.Block) || !t.CanReceive(b, op.Node) || t.draining(op.Node) {
		return errChanged(op.Block.GetId())
	}
	t.setStanding(b, op.Node, fsmpb.Stray)
	t.putBlock(b)
	return nil
}

// IsNews reports whether observing f would change anything.
func (v *View) IsNews(asOf uint64, f *fsmpb.Finding) bool {
	b := v.Block(f.BlockId)
	return v.judge(b, asOf, f) != b.On(f.Node).GetStanding()
}

func (t *txn) observe(op *fsmpb.Observe) {
	for _, f := range op.Findings {
		b := t.Block(f.BlockId)
		if s := t.judge(b, op.AsOf, f); s != b.On(f.Node).GetStanding() {
			t.setStanding(b, f.Node, s)
			t.putBlock(b)
			if t.outran(b, f.Replica) {
				t.follow(b, f.Node, f.Replica.Block)
			}
		}
	}
}

// judge returns the standing that b, which may be nil, has in the light of f.
func (v *View) judge(b *fsmpb.Block, asOf uint64, f *fsmpb.Finding) fsmpb.Standing {
	l := b.On(f.Node)
	was := l.GetStanding()
	switch {
	case b == nil:
		// Never a reason to delete: this state may be older than the replica.
		return was
	case b.Open, l.GetIndex() > asOf, f.Replica.GetBlock().GetStamp() > b.Stamp && !v.outran(b, f.Replica):
		return was
	case l == nil:
		// It may have been trimmed since it was seen, so it takes a second look
		// to make it good.
		if f.Replica != nil && v.CanReceive(b, f.Node) {
			return fsmpb.Stray
		}
		return was
	case f.Damaged && was != fsmpb.Stray:
		return fsmpb.Corrupt
	case was == fsmpb.Corrupt && f.Replica.GetBlock().GetStamp() == b.Stamp && !f.Verified:
		// Its length does not count against it: a damaged replica cannot be cut.
		return was
	case !b.Matches(f.Replica):
		return fsmpb.Stray
	}
	return fsmpb.Good
}

// trim goes ahead only if all that the leader relied on still holds.
func (t *txn) trim(op *fsmpb.Trim) error {
	b := t.Block(op.Block.GetId())
	if !b.IsClosedAt(op.Block) {
		return errChanged(op.Block.GetId())
	}
	if len(op.Survivors) == 0 {
		return errcode.Invalid.Errorf("block %d would be left with no replica", b.Id)
	}
	for _, node := range op.Survivors {
		if l := b.On(node); l.GetStanding() != fsmpb.Good || l.Index > op.AsOf || slices.Contains(op.Victims, node) {
			return errChanged(b.Id)
		}
	}
	for _, node := range op.Victims {
		l := b.On(node)
		if l == nil || l.Index > op.AsOf || l.Standing == fsmpb.Good && !t.spares(b, node, op.Survivors) {
			return errChanged(b.Id)
		}
		t.bury(b, node)
	}
	t.putBlock(b)
	return nil
}

package fsm

import (
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
)

// A deleted or replaced tree is retained: it is unlinked, so it is in no listing
// and counts against no quota, but its inodes and blocks stay, and its blocks are
// repaired like any others. It leaves retention when it is undeleted, or when it
// is released to the reaper. The leader decides when; see package plan.
//
// A command deletes at most one tree, so its log index names the deletion.

// Retained returns the totals of all retained trees.
func (v *View) Retained() *fsmpb.Retained {
	if totals := retainedTotals.Get(v.tx, nil); totals != nil {
		return totals
	}
	return &fsmpb.Retained{}
}

// KeptSpace returns the space of all live and retained files, as a quota counts it.
func (v *View) KeptSpace() int64 { return v.mustInode(rootID).Space + v.Retained().Space }

func (t *txn) addRetained(names, space int64) {
	totals := t.Retained()
	totals.Names += names
	totals.Space += space
	retainedTotals.Put(t.tx, nil, totals)
}

// A RetainedTree is one deletion, with what it holds now.
type RetainedTree struct {
	Index        uint64
	DeletedMs    int64
	Names, Space int64
}

// OldestRetained yields the first page of deletions, which is as many as one
// ReleaseDeleted can give up.
func (v *View) OldestRetained(yield func(RetainedTree) bool) {
	left := pageSize
	for k, d := range deletions.Scan(v.tx, nil, kvstore.IDs(v.Retained().ReleasedThrough+1)) {
		top := v.mustInode(d.Inode)
		if left--; !yield(RetainedTree{k.ID(), d.DeletedMs, 1 + top.Descendants, top.Space}) || left == 0 {
			return
		}
	}
}

// IsDeleted reports whether an inode has no path, though it may be retained.
func (v *View) IsDeleted(id uint64) bool {
	_, err := v.ascend(id)
	return err != nil
}

// deletedPathKey sorts the deletions of one path newest first.
func deletedPathKey(path string, index uint64) kvstore.Key {
	return append(kvstore.After(path), kvstore.IDs(^index)...)
}

// retire deletes the last inode of c, with all below it, so that it can be undeleted.
func (t *txn) retire(c chain) {
	path, top := c.String(), t.unlink(c)
	if !t.reached(feature.Level2) {
		t.discard(top)
		return
	}
	d := &fsmpb.Deletion{Inode: top.Id, Path: path, User: t.caller.GetUser(), DeletedMs: t.nowMS}
	for _, dir := range c.parent() {
		d.Ancestors = append(d.Ancestors, &fsmpb.Inode{IsDir: true, Mode: dir.Mode, Owner: dir.Owner, Group: dir.Group})
	}
	deletions.Put(t.tx, kvstore.IDs(t.index), d)
	deletedPaths.Put(t.tx, deletedPathKey(path, t.index), &fsmpb.Ref{Id: t.index})
	top.Retained = true
	t.putInode(top)
	t.addRetained(1+top.Descendants, top.Space)
}

// endRetention forgets a deletion, and returns the top of its tree for the caller
// to link or to hand to the reaper.
func (t *txn) endRetention(index uint64, d *fsmpb.Deletion) *fsmpb.Inode {
	deletions.Delete(t.tx, kvstore.IDs(index))
	deletedPaths.Delete(t.tx, deletedPathKey(d.Path, index))
	top := t.mustInode(d.Inode)
	top.Retained = false
	t.addRetained(-1-top.Descendants, -top.Space)
	return top
}

// releasePage hands to the reaper the deletions that choose accepts, of the first
// page after an index. It returns the last index that it looked at, or zero.
func (t *txn) releasePage(after, through uint64, choose func(*fsmpb.Deletion) bool) (last uint64) {
	type row struct {
		index    uint64
		deletion *fsmpb.Deletion
	}
	var page []row
	for k, d := range deletions.Scan(t.tx, nil, kvstore.IDs(after+1)) {
		if k.ID() > through || len(page) == pageSize {
			break
		}
		page = append(page, row{k.ID(), d})
	}
	for _, r := range page {
		if last = r.index; choose(r.deletion) {
			t.orphan(t.endRetention(r.index, r.deletion))
		}
	}
	return last
}

func (t *txn) releaseDeleted(op *fsmpb.ReleaseDeleted) {
	all := func(*fsmpb.Deletion) bool { return true }
	if last := t.releasePage(t.Retained().ReleasedThrough, op.Through, all); last != 0 {
		totals := t.Retained()
		totals.ReleasedThrough = last
		retainedTotals.Put(t.tx, nil, totals)
	}
}

// purgeDeleted releases what the caller has deleted. Even a superuser leaves other
// users' deletions alone, as "expunge" leaves their trash.
func (t *txn) purgeDeleted(after uint64) {
	own := func(d *fsmpb.Deletion) bool { return d.User == t.caller.GetUser() }
	t.result.Next = t.releasePage(after, t.index, own)
}

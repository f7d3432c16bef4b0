package fsm

import (
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
)

// These count the inodes and blocks that one command frees.
const (
	// reapAtOnce lets a small deletion finish without a second command.
	reapAtOnce = 64
	reapBatch  = 1000
)

// HasOrphans reports whether anything awaits reaping.
func (v *View) HasOrphans() bool {
	k, _ := orphans.First(v.tx, nil, nil)
	return k != nil
}

// discard frees an inode that has been unlinked, with all below it, for good.
func (t *txn) discard(n *fsmpb.Inode) {
	budget := reapAtOnce
	if !t.free(n, &budget) {
		t.orphan(n)
	}
}

// orphan is discard that leaves all of the work to the reaper.
func (t *txn) orphan(n *fsmpb.Inode) {
	t.putInode(n)
	orphans.Put(t.tx, kvstore.IDs(n.Id), &fsmpb.Ref{})
	t.changes.Orphans = true
}

func (t *txn) reap(budget int) {
	for budget > 0 {
		k, _ := orphans.First(t.tx, nil, nil)
		if k == nil {
			return
		}
		if n := t.mustInode(k.ID()); t.free(n, &budget) {
			orphans.Delete(t.tx, kvstore.IDs(n.Id))
		}
	}
}

// free removes as much of an unreachable tree as the budget allows, and reports
// whether that was all of it. It neither reads nor corrects counts and lengths.
func (t *txn) free(n *fsmpb.Inode, budget *int) bool {
	if n.IsOpen() {
		t.dropOpenBlock(n)
		t.closeFile(n)
	}
	var from kvstore.Key // all before it has been freed
	for *budget > 0 {
		if n.IsDir {
			if name, ref := entries.First(t.tx, kvstore.IDs(n.Id), from); ref != nil {
				from = name
				if t.free(t.mustInode(ref.Id), budget) {
					entries.Delete(t.tx, kvstore.Named(n.Id, string(name)))
				}
				continue
			}
		} else if end, ref := extents.First(t.tx, kvstore.IDs(n.Id), from); ref != nil {
			from = end
			extents.Delete(t.tx, kvstore.IDs(n.Id, end.ID()))
			t.dropBlock(t.mustBlock(ref.Id))
			*budget--
			continue
		}
		t.deleteInode(n)
		*budget--
		return true
	}
	return false
}

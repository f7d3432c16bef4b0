package fsm

import (
	"context"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
)

// Before a tree is deleted, each of its inodes must pass a check, and a tree may be
// too large for one command to visit. So the leader checks the tree first, and the
// command checks again only the directories that have changed since the leader
// began. Together the two are atomic with the deletion.

// maxRecheck is the number of entries that one command may check.
const maxRecheck = 50_000

// errTreeChanged makes the client call again, and the leader check the tree anew.
var errTreeChanged = errcode.Unavailable.Errorf(
	"the tree is large, and changed while it was checked; stop what writes to it, or delete it in parts")

// A treeCheck judges the inodes of a tree, parents first.
type treeCheck interface {
	// visit judges the last inode of c, and says whether its entries need a visit.
	visit(v *View, c chain) (enter bool, err error)
}

// markChanged records that n, an entry of dir, is new there or has new bytes.
func (t *txn) markChanged(dir chain, n *fsmpb.Inode) {
	if t.reached(feature.Level2) {
		n.ChangedIndex = t.index
		t.markTreeChanged(dir)
	}
}

// markTreeChanged records a change within every directory of c.
func (t *txn) markTreeChanged(c chain) {
	if t.reached(feature.Level2) {
		for _, n := range c {
			n.TreeChangedIndex = t.index
			t.putInode(n)
		}
	}
}

// precheck runs a check over the tree at path, for a command to finish with recheck.
// Before feature level 2 it returns no Precheck, since no change is recorded.
func (m *Machine) precheck(ctx context.Context, who *fsmpb.Caller, path string, check treeCheck) (*fsmpb.Precheck, error) {
	var done *fsmpb.Precheck
	first := true
	err := m.walk(ctx, who, path, func(v *View, c chain) (bool, error) {
		if first && v.reached(feature.Level2) {
			done = &fsmpb.Precheck{Inode: c.last().Id, Index: v.Applied()}
		}
		first = false
		return check.visit(v, c)
	})
	return done, err
}

// recheck runs a check over the part of the tree at c that the command's precheck
// may have missed.
func (t *txn) recheck(c chain, check treeCheck) error {
	budget := maxRecheck
	var visit func(c chain, unchecked bool) error
	visit = func(c chain, unchecked bool) error {
		n := c.last()
		unchecked = unchecked || n.ChangedIndex > t.precheck.GetIndex()
		enter, err := check.visit(&t.View, c)
		if err != nil || !enter || !unchecked && n.TreeChangedIndex <= t.precheck.GetIndex() {
			return err
		}
		if budget -= int(n.Children); budget < 0 {
			return errTreeChanged
		}
		page, _ := t.children(n.Id, "", maxRecheck)
		for _, child := range page {
			if err := visit(c.with(child), unchecked); err != nil {
				return err
			}
		}
		return nil
	}
	return visit(c, c.last().Id != t.precheck.GetInode())
}

// A deleteCheck finds what a user may not delete in a tree.
type deleteCheck struct{ who *fsmpb.Caller }

func (d deleteCheck) visit(v *View, c chain) (enter bool, err error) {
	if v.IsSuperuser(d.who) {
		return false, nil
	}
	if err := v.allowPastStickyBit(d.who, c); err != nil {
		return false, err
	}
	n := c.last()
	guarded := n.Mode&sticky != 0 && n.Owner != d.who.GetUser()
	return n.IsDir && (n.MaxDepth > 1 || guarded), v.allowEmptying(d.who, c)
}

// CheckDelete checks that the caller may delete all of the tree at path.
func (m *Machine) CheckDelete(ctx context.Context, who *fsmpb.Caller, path string) (*fsmpb.Precheck, error) {
	return m.precheck(ctx, who, path, deleteCheck{who})
}

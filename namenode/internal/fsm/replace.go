package fsm

import (
	"strings"

	"github.com/tusk/tusk/internal/hdfs/fspath"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// Replacing a file or directory never widens who can read it: the replacement
// gives its group and others no permission that the old one withheld from them.

const (
	groupBits = 0o070
	otherBits = 0o007
)

// inheritAccess narrows n, which has just been made to replace old. It takes old's
// group too, and its owner if the caller may give files away, so that those who
// could read old are not locked out.
func (t *txn) inheritAccess(n, old *fsmpb.Inode) {
	if !t.reached(feature.Level2) {
		return
	}
	n.Group = old.Group
	if t.IsSuperuser(t.caller) {
		n.Owner = old.Owner
	}
	t.narrowAccess(n, old)
}

// narrowAccess narrows n, which is to replace old, and keeps its owner and group.
func (t *txn) narrowAccess(n, old *fsmpb.Inode) {
	if t.reached(feature.Level2) {
		n.Mode &^= (groupBits | otherBits) &^ grantedAs(old, n.Group)
	}
}

// grantedAs returns the group and other bits that an inode of the given group may
// have, and admit nobody whom n keeps out. If the groups differ, a user may be in
// either or in both, so only what n grants to all is safe.
func grantedAs(n *fsmpb.Inode, group string) uint32 {
	if n.Group == group {
		return n.Mode & (groupBits | otherBits)
	}
	toAll := n.Mode >> 3 & n.Mode & otherBits
	return toAll<<3 | toAll
}

// replacedLater returns the file that a new temporary file is to replace, or nil.
// Hadoop's shell says so only by the name, and deletes the old file before it
// renames the new, so the temporary file's creation is the time to narrow it.
func (t *txn) replacedLater(req *fspb.CreateRequest) *fsmpb.Inode {
	final := req.TemporaryFor
	if final == "" {
		var copying bool
		if final, copying = strings.CutSuffix(req.Path, fspath.CopyingSuffix); !copying {
			return nil
		}
	}
	if c, err := t.resolve(t.caller, final); err == nil && !c.last().IsDir {
		return c.last()
	}
	return nil
}

package fsm

import (
	"strings"

	"github.com/tusk/tusk/internal/hdfs/fspath"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// Replacing a file or directory never widens who can read it: the replacement gives its group and
// other users no permission that the old inode denied them.

const (
	groupBits = 0o070
	otherBits = 0o007
)

// inheritAccess sets the permissions of n, a new inode that replaces old. n takes old's group, and
// old's owner if the caller is a superuser, so that users who could read old are not locked out.
// Its mode is then narrowed as in narrowAccess.
func (t *txn) inheritAccess(n, old *fsmpb.Inode) {
	if !t.atLevel(feature.Level2) {
		return
	}
	n.Group = old.Group
	if t.IsSuperuser(t.caller) {
		n.Owner = old.Owner
	}
	t.narrowAccess(n, old)
}

// narrowAccess removes from n, which is about to replace old, the group and other permissions that
// old did not grant. n keeps its owner and group.
func (t *txn) narrowAccess(n, old *fsmpb.Inode) {
	if t.atLevel(feature.Level2) {
		n.Mode &^= (groupBits | otherBits) &^ grantedAs(old, n.Group)
	}
}

// grantedAs returns the widest group and other mode bits that an inode of the given group can have
// without admitting anyone whom n keeps out. If the two groups differ, a user may be in either or
// both, so only the permissions that n grants to both classes are safe.
func grantedAs(n *fsmpb.Inode, group string) uint32 {
	if n.Group == group {
		return n.Mode & (groupBits | otherBits)
	}
	toAll := n.Mode >> 3 & n.Mode & otherBits
	return toAll<<3 | toAll
}

// replacedLater returns the existing file that a new temporary file will be renamed over, or nil.
// Hadoop's shell marks such a file only by the suffix ._COPYING_, and deletes the old file before
// the rename, so the temporary file's permissions must be narrowed when it is created.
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

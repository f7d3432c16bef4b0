package fsm

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// Every directory keeps the totals of its tree, whether or not it has a quota. That
// costs a change one row for each directory above it, and spares setting a quota,
// a rename and a delete any walk through a tree.

// A capped is a directory with a quota, and its totals before the command.
type capped struct {
	dir                chain
	descendants, space int64
}

// charge adds to the totals of all directories along dir, and stores them.
func (t *txn) charge(dir chain, names, space int64) {
	for i, n := range dir {
		hasQuota := n.NameQuota != nil || n.SpaceQuota != nil
		if hasQuota && !slices.ContainsFunc(t.capped, func(c capped) bool { return c.dir.last() == n }) {
			t.capped = append(t.capped, capped{dir[:i+1], n.Descendants, n.Space})
		}
		n.Descendants += names
		n.Space += space
		t.putInode(n)
	}
	if dir[0].Retained {
		t.addRetained(names, space)
	}
}

// weigh brings a file's space up to date, and that of the directories above it. An
// open block counts as full, since its writer needs no leave to fill it.
func (t *txn) weigh(file *fsmpb.Inode) {
	length := file.Length
	if file.OpenBlock != 0 {
		length += file.BlockSize
	}
	growth := length*int64(file.Replication) - file.Space
	if growth == 0 {
		return
	}
	file.Space += growth
	if file.Retained {
		t.addRetained(0, growth)
	} else if dir, err := t.ascendKept(file.Parent); err == nil { // one that awaits reaping counts nowhere
		t.charge(dir, 0, growth)
	}
}

// checkQuotas refuses a command that, taken whole, has grown a tree past a quota.
// So a tree that is past one can still be rearranged, and made smaller. The
// messages start as those of HDFS do.
func (t *txn) checkQuotas(cmd *fsmpb.Command) error {
	switch cmd.Op.(type) {
	case *fsmpb.Command_Truncate, *fsmpb.Command_Observe, *fsmpb.Command_FinishRecovery:
		return nil // a block that is recovered takes no more room on any disk
	}
	for _, c := range t.capped {
		switch n := c.dir.last(); {
		case n.NameQuota != nil && n.Descendants > c.descendants && 1+n.Descendants > *n.NameQuota:
			return errcode.NameQuota.Errorf("The NameSpace quota (directories and files) of directory %s is exceeded: quota=%d file count=%d",
				c.dir, *n.NameQuota, 1+n.Descendants)
		case n.SpaceQuota != nil && n.Space > c.space && n.Space > *n.SpaceQuota:
			return errcode.SpaceQuota.Errorf("The DiskSpace quota of %s is exceeded: quota = %d B = %s but diskspace consumed = %d B = %s (every replica counts, and a block counts as full while it is written)",
				c.dir, *n.SpaceQuota, humanize.IBytes(uint64(*n.SpaceQuota)), n.Space, humanize.IBytes(uint64(n.Space)))
		}
	}
	return nil
}

// setQuotas accepts one that the tree is past already.
func (t *txn) setQuotas(n *fsmpb.Inode, req *fspb.SetAttributesRequest) error {
	switch {
	case req.NameQuota == nil && req.SpaceQuota == nil:
		return nil
	case !t.IsSuperuser(t.caller):
		return errcode.Permission.Errorf("Access denied for user %s. Superuser privilege is required", t.caller.GetUser())
	case !n.IsDir:
		return errNotDirectory
	case req.NameQuota != nil && *req.NameQuota == 0:
		return errcode.Invalid.Errorf("a name quota must be at least 1, since the directory itself counts")
	}
	n.NameQuota, n.SpaceQuota = changeQuota(n.NameQuota, req.NameQuota), changeQuota(n.SpaceQuota, req.SpaceQuota)
	return nil
}

func changeQuota(old, asked *int64) *int64 {
	switch {
	case asked == nil:
		return old
	case *asked < 0:
		return nil
	}
	return asked
}

// Quota returns the quotas of the tree at path, and what counts against them.
func (v *View) Quota(who *fsmpb.Caller, path string) (*fspb.GetQuotaResponse, error) {
	c, err := v.resolve(who, path)
	if err == nil && c.last().IsDir {
		err = v.allow(who, c, read|execute)
	}
	if err != nil {
		return nil, err
	}
	n := c.last()
	return &fspb.GetQuotaResponse{Names: 1 + n.Descendants, Space: n.Space, NameQuota: n.NameQuota, SpaceQuota: n.SpaceQuota}, nil
}

package fsm

import (
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/fspath"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
)

// rootID is the one that Hadoop's clients expect.
const rootID = 16385

var (
	errNotFound     = errcode.NotFound.Errorf("no such file or directory")
	errExists       = errcode.Exists.Errorf("file exists")
	errIsDirectory  = errcode.IsDirectory.Errorf("is a directory")
	errNotDirectory = errcode.NotDirectory.Errorf("not a directory")
	errNotEmpty     = errcode.NotEmpty.Errorf("directory is not empty")
	errGone         = errcode.NotFound.Errorf("the file has been deleted or replaced")
)

// A chain is the inodes along a path, starting with the root.
type chain []*fsmpb.Inode

func (c chain) last() *fsmpb.Inode { return c[len(c)-1] }

func (c chain) parent() chain { return c[:len(c)-1] }

func (c chain) with(n *fsmpb.Inode) chain { return append(slices.Clip(c), n) }

func (c chain) passes(n *fsmpb.Inode) bool {
	return slices.ContainsFunc(c, func(m *fsmpb.Inode) bool { return m.Id == n.Id })
}

func (c chain) String() string {
	if len(c) == 1 {
		return "/"
	}
	var path strings.Builder
	for _, n := range c[1:] {
		path.WriteString("/" + n.Name)
	}
	return path.String()
}

// inode returns nil if there is none.
func (v *View) inode(id uint64) *fsmpb.Inode {
	n := v.loaded[id]
	if n == nil {
		if n = inodes.Get(v.tx, kvstore.IDs(id)); n != nil && v.loaded != nil {
			v.loaded[id] = n
		}
	}
	return n
}

// mustInode is for an ID that another row refers to.
func (v *View) mustInode(id uint64) *fsmpb.Inode {
	n := v.inode(id)
	if n == nil {
		v.tx.Damaged("inode %d is missing", id)
	}
	return n
}

// putInode has n stored when the command ends. So a directory is written once,
// however many changes below it the command makes.
func (t *txn) putInode(n *fsmpb.Inode) {
	if !n.IsDir {
		t.weigh(n)
	}
	if t.unsaved[n.Id] != n {
		t.loaded[n.Id], t.unsaved[n.Id] = n, n
	}
}

func (t *txn) saveInodes() {
	for id, n := range t.unsaved { // the order leaves no trace
		inodes.Put(t.tx, kvstore.IDs(id), n)
	}
}

func (t *txn) deleteInode(n *fsmpb.Inode) {
	delete(t.loaded, n.Id)
	delete(t.unsaved, n.Id)
	inodes.Delete(t.tx, kvstore.IDs(n.Id))
}

// child returns nil if dir has no entry of that name.
func (v *View) child(dir *fsmpb.Inode, name string) *fsmpb.Inode {
	ref := entries.Get(v.tx, kvstore.Named(dir.Id, name))
	if ref == nil {
		return nil
	}
	return v.mustInode(ref.Id)
}

// children returns up to limit of a directory's entries, after the given name.
func (v *View) children(dir uint64, after string, limit int) (page []*fsmpb.Inode, more bool) {
	for _, ref := range entries.Scan(v.tx, kvstore.IDs(dir), kvstore.After(after)) {
		if len(page) == limit {
			return page, true
		}
		page = append(page, v.mustInode(ref.Id))
	}
	return page, false
}

// descend follows path for as far as it exists, and returns the names left.
func (v *View) descend(who *fsmpb.Caller, path string) (found chain, rest []string, err error) {
	rest, err = fspath.Split(path)
	if err != nil {
		return nil, nil, err
	}
	found = append(make(chain, 0, len(rest)+1), v.mustInode(rootID))
	for len(rest) > 0 && found.last().IsDir {
		if err := v.allow(who, found, execute); err != nil {
			return nil, nil, err
		}
		next := v.child(found.last(), rest[0])
		if next == nil {
			break
		}
		found, rest = append(found, next), rest[1:]
	}
	return found, rest, nil
}

// resolve follows a path that must exist.
func (v *View) resolve(who *fsmpb.Caller, path string) (chain, error) {
	found, rest, err := v.descend(who, path)
	if err == nil && len(rest) > 0 {
		return nil, errNotFound
	}
	return found, err
}

// resolveFile follows the path of a file to which the caller needs access.
func (v *View) resolveFile(who *fsmpb.Caller, path string, need access) (chain, error) {
	c, err := v.resolve(who, path)
	if err != nil {
		return nil, err
	}
	if c.last().IsDir {
		return nil, errIsDirectory
	}
	return c, v.allow(who, c, need)
}

// resolveDir is resolveFile for a directory.
func (v *View) resolveDir(who *fsmpb.Caller, path string, need access) (chain, error) {
	c, err := v.resolve(who, path)
	if err != nil {
		return nil, err
	}
	if !c.last().IsDir {
		return nil, errNotDirectory
	}
	return c, v.allow(who, c, need)
}

// ascend finds an inode by ID. One that has been deleted is not found.
func (v *View) ascend(id uint64) (chain, error) {
	c, err := v.ascendKept(id)
	if err == nil && c[0].Retained {
		return nil, errGone
	}
	return c, err
}

// ascendKept is ascend that also finds an inode in a retained tree. The result then
// starts with the top of that tree.
func (v *View) ascendKept(id uint64) (chain, error) {
	var c chain
	for n := v.inode(id); n != nil; n = v.inode(n.Parent) {
		if c = append(c, n); n.Id == rootID || n.Retained {
			slices.Reverse(c)
			return c, nil
		}
	}
	return nil, errGone
}

// newInode returns an inode for the caller to link into dir.
func (t *txn) newInode(dir chain, mode uint32) *fsmpb.Inode {
	t.meta().LastInode++
	return &fsmpb.Inode{Id: t.meta().LastInode, Mode: mode, Owner: t.caller.GetUser(), Group: dir.last().Group, ModifiedMs: t.nowMS}
}

// link enters n in dir under a name that is free, and stores n.
func (t *txn) link(dir chain, name string, n *fsmpb.Inode) error {
	if err := fspath.CheckName(name); err != nil {
		return err
	}
	n.Parent, n.Name = dir.last().Id, name
	t.putInode(n)
	entries.Put(t.tx, kvstore.Named(n.Parent, name), &fsmpb.Ref{Id: n.Id})
	t.markChanged(dir, n)
	dir.last().Children++
	dir.last().ModifiedMs = t.nowMS

	// Each directory bounds the paths below it, so that moving a tree can be held
	// to the limits on paths without a walk through that tree.
	below, depth, length := n, n.MaxDepth, n.MaxPath
	for _, up := range slices.Backward(dir) {
		depth, length = depth+1, length+1+int32(len(below.Name))
		up.MaxDepth, up.MaxPath = max(up.MaxDepth, depth), max(up.MaxPath, length)
		below = up
	}
	t.charge(dir, 1+n.Descendants, n.Space)
	if depth > fspath.MaxDepth || length > fspath.MaxLength {
		return errcode.Limit.Errorf("a path that the source holds, or once held, would become %d levels deep and %d bytes long; the limits are %d and %d",
			depth, length, fspath.MaxDepth, fspath.MaxLength)
	}
	return nil
}

// unlink takes the last inode of c out of its directory, and returns it for the
// caller to link elsewhere or to discard.
func (t *txn) unlink(c chain) *fsmpb.Inode {
	n, dir := c.last(), c.parent().last()
	entries.Delete(t.tx, kvstore.Named(dir.Id, n.Name))
	dir.ModifiedMs = t.nowMS
	if dir.Children--; dir.Children == 0 {
		dir.MaxDepth, dir.MaxPath = 0, 0
	}
	t.charge(c.parent(), -1-n.Descendants, -n.Space)
	n.Parent = 0
	return n
}

// allowAdding checks that the caller may add an entry to the last inode of dir.
func (t *txn) allowAdding(dir chain) error {
	if !dir.last().IsDir {
		return errcode.NotDirectory.Errorf("%s is not a directory", dir)
	}
	return t.allow(t.caller, dir, write)
}

// makeRoom prepares a new entry, given what descend returned for its path: it
// checks that the caller may add it, and returns its directory and name. Missing
// directories are made with parentMode, if parents is set.
func (t *txn) makeRoom(found chain, rest []string, parents bool, parentMode uint32) (dir chain, name string, err error) {
	if found.last().IsDir && len(rest) > 1 && !parents {
		return nil, "", errcode.NotFound.Errorf("the parent directory does not exist")
	}
	if err := t.allowAdding(found); err != nil {
		return nil, "", err
	}
	for _, name := range rest[:len(rest)-1] {
		// The owner must be able to go on into the directory, whatever the mode.
		n := t.newInode(found, parentMode&0o777|0o300)
		n.IsDir = true
		if err := t.link(found, name, n); err != nil {
			return nil, "", err
		}
		found = append(found, n)
	}
	return found, rest[len(rest)-1], nil
}

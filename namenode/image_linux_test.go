package namenode

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// A disk models what a power cut would leave of a directory, assuming that only synced data
// survives. It keeps each file open, so that no inode number is reused.
type disk struct {
	t     *testing.T
	root  *inode
	known map[uint64]*inode
}

type inode struct {
	*os.File
	directory bool
	synced    contents
}

type contents struct {
	data    []byte // without the zeros at its end, since bbolt's files are sparse
	size    int64
	entries map[string]*inode
}

// newDisk assumes that everything now in dir is synced.
func newDisk(t *testing.T, dir string) *disk {
	d := &disk{t: t, known: map[uint64]*inode{}}
	d.root = d.open(dir)
	for todo := []*inode{d.root}; len(todo) > 0; todo = todo[1:] {
		todo[0].synced = d.read(todo[0])
		todo = slices.AppendSeq(todo, maps.Values(todo[0].synced.entries))
	}
	return d
}

func (d *disk) open(path string) *inode {
	info := must(os.Stat(path))(d.t)
	number := info.Sys().(*syscall.Stat_t).Ino
	if d.known[number] == nil {
		f := must(os.Open(path))(d.t)
		d.t.Cleanup(func() { _ = f.Close() })
		d.known[number] = &inode{File: f, directory: info.IsDir()}
	}
	return d.known[number]
}

func (d *disk) read(n *inode) (c contents) {
	const page, unused = 4 << 10, 1 << 20
	if !n.directory {
		c.size = must(n.Stat())(d.t).Size()
		c.data = must(io.ReadAll(io.NewSectionReader(n, 0, unused+page)))(d.t)
		if c.data = bytes.TrimRight(c.data, "\x00"); len(c.data) > unused {
			d.t.Errorf("%s has outgrown this test", n.Name())
		}
		return c
	}
	path := fmt.Sprint("/proc/self/fd/", n.Fd())
	c.entries = map[string]*inode{}
	for _, e := range must(os.ReadDir(path))(d.t) {
		c.entries[e.Name()] = d.open(filepath.Join(path, e.Name()))
	}
	return c
}

func (d *disk) sync(path string) {
	n := d.open(path)
	n.synced = d.read(n)
}

// An image is what a crash leaves: the contents of each path.
type image map[string]contents

// crashes returns three images: what a killed process would leave, what a power cut would leave if
// only synced data survived, and the same with all renames, creations and deletions applied.
func (d *disk) crashes() []image {
	all := []image{{}, {}, {}}
	d.capture(all[0], ".", d.root, func(*inode) bool { return true })
	d.capture(all[1], ".", d.root, func(*inode) bool { return false })
	d.capture(all[2], ".", d.root, func(n *inode) bool { return n.directory })
	return all
}

// unsynced returns the paths that a power cut would lose or change.
func (d *disk) unsynced() (paths []string) {
	left := d.crashes()
	for path, now := range left[0] {
		if then, kept := left[1][path]; !kept || !bytes.Equal(now.data, then.data) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (d *disk) capture(into image, path string, n *inode, lasts func(*inode) bool) {
	c := n.synced
	if lasts(n) {
		c = d.read(n)
	}
	if n.directory && c.entries == nil {
		c.entries = map[string]*inode{}
	}
	into[path] = c
	for name, child := range c.entries {
		d.capture(into, filepath.Join(path, name), child, lasts)
	}
}

func (im image) digest() string {
	hash := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(im)) {
		fmt.Fprintf(hash, "%s %d %s", path, im[path].size, im[path].data)
	}
	return string(hash.Sum(nil))
}

func (im image) writeTo(dir string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(im)) {
		if path, c := filepath.Join(dir, name), im[name]; c.entries != nil {
			err = errors.Join(err, os.MkdirAll(path, 0o700))
		} else {
			err = errors.Join(err, os.WriteFile(path, c.data, 0o600), os.Truncate(path, c.size))
		}
	}
	return err
}

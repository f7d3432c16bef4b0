// Package memfs is an in-memory vfs.FS for tests. It can fail any call, and can simulate what a crash at any
// moment might leave on disk.
package memfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/tusk/tusk/datanode/internal/vfs"
)

// A Hook runs before each file system call, and fails the call by returning an error. The op is the method's
// name. A Hook may block, and may call the FS's test methods, such as Kill and CutPower.
type Hook func(op, path string) error

// An FS is a vfs.FS in memory.
type FS struct {
	hook atomic.Pointer[Hook]

	mu       sync.Mutex
	capacity int64
	dirs     map[string]bool
	locked   map[string]bool
	// names maps each path to every inode that it has referred to since its directory was last synced. The
	// last element is the current one, and nil means that the path did not exist.
	names map[string][]*inode
}

// New returns an empty in-memory file system with a capacity of 1 TiB.
func New() *FS {
	return &FS{capacity: 1 << 40, dirs: map[string]bool{}, locked: map[string]bool{}, names: map[string][]*inode{}}
}

// SetHook sets the function that runs before each file system call and may fail it. Nil removes the
// hook.
func (m *FS) SetHook(h Hook) { m.hook.Store(&h) }

// SetCapacity sets the size that Space reports.
func (m *FS) SetCapacity(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = n
}

// Kill returns a copy of the disk as killing the datanode process would leave it: nothing is lost, and
// unsynced changes are still unsynced.
func (m *FS) Kill() *FS {
	return m.clone(func(history []*inode) []*inode {
		history = slices.Clone(history)
		for i, n := range history {
			if n != nil {
				history[i] = &inode{data: slices.Clone(n.data), synced: n.synced, unsynced: slices.Clone(n.unsynced)}
			}
		}
		return history
	})
}

// CutPower returns a copy of the disk after a power failure: rng decides whether each unsynced change is
// kept, torn or lost. If rng is nil, all are lost.
func (m *FS) CutPower(rng *rand.Rand) *FS {
	return m.clone(func(history []*inode) []*inode {
		n := history[0]
		if rng != nil {
			n = history[rng.IntN(len(history))]
		}
		return []*inode{n.afterPowerCut(rng)}
	})
}

func (m *FS) clone(survivors func(history []*inode) []*inode) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := New()
	c.capacity, c.dirs = m.capacity, maps.Clone(m.dirs)
	for _, path := range slices.Sorted(maps.Keys(m.names)) {
		c.names[path] = survivors(m.names[path])
	}
	return c
}

// Paths returns the files that exist, in order.
func (m *FS) Paths() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.names)), func(path string) bool { return m.lookup(path) == nil })
}

// Tamper durably replaces the contents of an existing file with the result of change. A nil result removes
// the file.
func (m *FS) Tamper(path string, change func([]byte) []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.lookup(path)
	if data := change(slices.Clone(n.data)); data != nil {
		*n = inode{data: data, synced: slices.Clone(data)}
	} else {
		delete(m.names, path)
	}
}

func (m *FS) runHook(op, path string) error {
	if h := m.hook.Load(); h != nil && *h != nil {
		return (*h)(op, path)
	}
	return nil
}

// do runs one file system call while holding m.mu, unless the test's Hook fails the call first.
func (m *FS) do(op, path string, call func() error) error {
	err := m.runHook(op, path)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		err = call()
	}
	if _, ok := errors.AsType[syscall.Errno](err); ok {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return err
}

func (m *FS) lookup(path string) *inode {
	if history := m.names[path]; len(history) > 0 {
		return history[len(history)-1]
	}
	return nil
}

func (m *FS) link(path string, n *inode) {
	if m.names[path] == nil {
		m.names[path] = []*inode{nil}
	}
	m.names[path] = append(m.names[path], n)
}

func (m *FS) Open(path string, flag int) (f vfs.File, err error) {
	err = m.do("Open", path, func() error {
		n := m.lookup(path)
		if n == nil && (flag&os.O_CREATE == 0 || !m.dirs[filepath.Dir(path)]) {
			return syscall.ENOENT
		}
		if n == nil {
			n = new(inode)
			m.link(path, n)
		} else if flag&os.O_TRUNC != 0 {
			n.change(change{truncate: true})
		}
		f = &file{fs: m, path: path, inode: n}
		return nil
	})
	return f, err
}

func (m *FS) Size(path string) (size int64, err error) {
	err = m.do("Size", path, func() error {
		if n := m.lookup(path); n != nil {
			size = int64(len(n.data))
		} else if !m.dirs[path] {
			return syscall.ENOENT
		}
		return nil
	})
	return size, err
}

func (m *FS) Remove(path string) error {
	return m.do("Remove", path, func() error {
		if m.lookup(path) == nil {
			return syscall.ENOENT
		}
		m.link(path, nil)
		return nil
	})
}

func (m *FS) Rename(from, to string) error {
	return m.do("Rename", from, func() error {
		n := m.lookup(from)
		if n == nil || !m.dirs[filepath.Dir(to)] {
			return syscall.ENOENT
		}
		m.link(from, nil)
		m.link(to, n)
		return nil
	})
}

func (m *FS) MkdirAll(dir string) error {
	return m.do("MkdirAll", dir, func() error {
		for ; !m.dirs[dir]; dir = filepath.Dir(dir) {
			m.dirs[dir] = true
		}
		return nil
	})
}

func (m *FS) List(dir string) (names []string, err error) {
	err = m.do("List", dir, func() error {
		if !m.dirs[dir] {
			return syscall.ENOENT
		}
		for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(m.dirs)), maps.Keys(m.names)) {
			if filepath.Dir(path) == dir && (m.dirs[path] || m.lookup(path) != nil) {
				names = append(names, filepath.Base(path))
			}
		}
		return nil
	})
	return names, err
}

func (m *FS) SyncDir(dir string) error {
	return m.do("SyncDir", dir, func() error {
		for path, history := range m.names {
			if filepath.Dir(path) == dir {
				m.names[path] = history[len(history)-1:]
			}
		}
		return nil
	})
}

func (m *FS) Lock(dir string) (lock io.Closer, err error) {
	if err := m.MkdirAll(dir); err != nil {
		return nil, err
	}
	err = m.do("Lock", dir, func() error {
		if m.locked[dir] {
			return errors.New(dir + " is in use")
		}
		m.locked[dir], lock = true, dirLock{m, dir}
		return nil
	})
	return lock, err
}

type dirLock struct {
	fs  *FS
	dir string
}

func (l dirLock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locked, l.dir)
	return nil
}

func (m *FS) Space(dir string) (space vfs.Space, err error) {
	err = m.do("Space", dir, func() error {
		space = vfs.Space{Capacity: m.capacity, Free: m.capacity}
		for path := range m.names {
			if n := m.lookup(path); n != nil {
				space.Free -= int64(len(n.data))
			}
		}
		return nil
	})
	return space, err
}

package replicastore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/base/errcode"
)

// Open claims the folders and loads their replicas. It carries on without a
// folder that fails, as long as one works. It refuses folders of different
// datanodes, and a format that is newer than it knows.
func Open(cfg Config) (*Store, error) {
	if len(cfg.Dirs) == 0 {
		return nil, errcode.Invalid.Errorf("a datanode needs at least one data folder")
	}
	s := &Store{
		log: cfg.Log, alarm: make(chan struct{}, 1), history: history{advanced: make(chan struct{}, 1)},
		unsynced: map[string]*folder{}, entries: map[uint64]*entry{}, damaged: map[uint64]bool{},
	}
	s.inventory.Store(newInventory())
	for _, dir := range cfg.Dirs {
		f := &folder{fs: cfg.FS, dir: dir, reserve: cfg.Reserve}
		f.fail = func(err error) { s.failFolder(f, err) }
		s.folders = append(s.folders, f)
	}
	if err := s.load(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) load() error {
	found := map[*folder]Identity{}
	for _, f := range s.folders {
		id, err := f.claim()
		if err == nil {
			found[f] = id
		} else if err := f.failToLoad(err); err != nil {
			return err
		}
	}
	id, err := agree(found)
	if err != nil {
		return err
	}
	s.identity.Store(&id)

	var folders errgroup.Group
	for f, had := range found {
		folders.Go(func() error {
			if had != id {
				if err := f.writeIdentity(id); err != nil {
					return f.failToLoad(err)
				}
			}
			return f.failToLoad(s.loadFolder(f))
		})
	}
	if err := cmp.Or(folders.Wait(), s.Err()); err != nil {
		return err
	}
	return s.deleteReturned()
}

func (f *folder) claim() (id Identity, err error) {
	if f.lock, err = f.fs.Lock(f.dir); err != nil {
		if _, ok := errors.AsType[syscall.Errno](err); !ok {
			// The disk works, and another process has the folder. Two of them
			// must not share out one node's folders.
			err = errcode.Exists.Errorf("%v", err)
		}
		return Identity{}, err
	}
	if _, err := f.measure(); err != nil {
		return Identity{}, err
	}
	return f.readIdentity()
}

// failToLoad gives the folder up if err is not nil, and returns err only if it
// must stop the whole datanode.
func (f *folder) failToLoad(err error) error {
	if err == nil || errors.Is(err, errcode.Unsupported) || errors.Is(err, errcode.Exists) {
		return err
	}
	f.fail(err)
	return nil
}

func (s *Store) loadFolder(f *folder) error {
	for _, load := range []func(*folder) error{s.bans.load, s.history.load} {
		if err := load(f); errors.Is(err, errcode.Corrupt) {
			s.log.Warn("ignoring a damaged file", "error", err)
		} else if err != nil {
			return err
		}
	}
	blocks := filepath.Join(f.dir, blocksDir)
	names, err := f.makeAndList(blocks)
	if err != nil {
		return err
	}
	for shard := range shards {
		if name := fmt.Sprintf("%02x", shard); slices.Contains(names, name) {
			if err := s.loadShard(f, filepath.Join(blocks, name)); err != nil {
				return err
			}
		}
	}
	incoming := filepath.Join(f.dir, incomingDir)
	if names, err = f.makeAndList(incoming); err != nil {
		return err
	}
	for _, name := range names {
		if err := f.fs.Remove(filepath.Join(incoming, name)); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) makeAndList(dir string) ([]string, error) {
	if err := f.fs.MkdirAll(dir); err != nil {
		return nil, err
	}
	return f.fs.List(dir)
}

func (s *Store) loadShard(f *folder, dir string) error {
	// A process that was killed may have left names that are not durable.
	if err := f.syncDir(dir); err != nil {
		return err
	}
	names, err := f.fs.List(dir)
	if err != nil {
		return err
	}
	var ids []uint64
	for _, name := range names {
		if id, ok := parseName(name); ok && filepath.Dir(f.path(id)) == dir {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		r, err := f.loadReplica(id)
		if errors.Is(err, errcode.Unsupported) || outOfHandles(err) {
			return fmt.Errorf("%s: %w", f.path(id)+sumsSuffix, err)
		}
		if err != nil {
			r.damage = damage(f.path(id), err)
		}
		s.adopt(id, r)
	}
	return nil
}

// loadReplica returns as much as can be told of a replica, even with an error.
// One without a header has stamp zero, which no block has.
func (f *folder) loadReplica(id uint64) (replica, error) {
	r := replica{folder: f, state: interrupted}
	path := f.path(id)
	sums, err := f.fs.Open(path+sumsSuffix, os.O_RDONLY)
	if err != nil {
		r.stillborn = errors.Is(err, fs.ErrNotExist)
		return r, err
	}
	defer sums.Close()
	h, _, err := readHeader(sums)
	if err != nil {
		r.stillborn = errors.Is(err, errcode.Corrupt)
		return r, err
	}
	r = (&files{folder: f, header: h, end: h.Synced}).replica(interrupted)
	if h.Phase == sealed {
		r.state = finalized
	}
	data, err := f.fs.Open(path, os.O_RDONLY)
	if err != nil {
		r.stillborn = errors.Is(err, fs.ErrNotExist) && h.Synced.Length == 0
		return r, err
	}
	defer data.Close()
	if h.Phase == sealed {
		return r, r.fits(pair{data, sums})
	}
	end, err := salvage(pair{data, sums}, h)
	if err != nil {
		return r, err
	}
	r.end, r.visible = end, end.Length
	if h.Phase == open || end != h.Target {
		return r, nil
	}
	// It is whole, and may have been acknowledged as finalized.
	files, err := r.edit(id)
	if err != nil {
		return r, err
	}
	defer files.close()
	r.state = finalized
	return r, files.commit(true)
}

// adopt adds a replica that was found at start. Of two in different folders,
// the newer counts.
func (s *Store) adopt(id uint64, r replica) {
	e, other := s.lock(id)
	defer s.unlock(e)
	if other.exists() {
		if other.beats(r) {
			r, other = other, r
		}
		e.spares = append(e.spares, other.folder)
	}
	s.set(e, r)
}

func (r replica) beats(other replica) bool {
	order := cmp.Or(cmp.Compare(r.stamp, other.stamp), cmp.Compare(r.end.Length, other.end.Length))
	if order == 0 && (r.damage == nil) != (other.damage == nil) {
		return r.damage == nil
	}
	return cmp.Or(order, cmp.Compare(r.index, other.index)) > 0
}

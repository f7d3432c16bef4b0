package replicastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/proto/fspb"
)

// watchEvery is how often each folder is looked at, and its space measured.
const watchEvery = time.Second

// Config says where a Store keeps its replicas.
type Config struct {
	FS   vfs.FS
	Dirs []string
	// Reserve is the bytes to keep free on each disk. Zero means 1 GiB, or a
	// twentieth of the disk if that is less.
	Reserve int64
	Log     *slog.Logger
}

// A Store holds the replicas of one datanode. It is safe for concurrent use.
type Store struct {
	log       *slog.Logger
	folders   []*folder
	identity  atomic.Pointer[Identity]
	inventory atomic.Uint64
	turn      atomic.Uint64 // spreads new replicas over the folders
	copies    atomic.Uint64 // names the files of copies in flight
	alarm     chan struct{} // see Alarm
	bans      bans
	history   history

	// deleting keeps a repeated Delete from outrunning the first one's syncs.
	deleting sync.Mutex
	unsynced map[string]*folder // the shards that have lost files since their last sync

	// mu is never held across I/O, nor while waiting for an entry.
	mu           sync.Mutex
	entries      map[uint64]*entry
	damaged      map[uint64]bool
	used         int64
	replicas     int64
	replicaIndex uint64  // see ReplicaIndex
	failures     []error // one for each failed folder
}

// Close releases the folders. All other calls must have returned.
func (s *Store) Close() {
	for _, f := range s.folders {
		if f.lock != nil {
			_ = f.lock.Close() // nothing was written through it
		}
	}
}

// Err returns an error once every folder has failed.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.failures) < len(s.folders) {
		return nil
	}
	return fmt.Errorf("no data folder works: %w", errors.Join(s.failures...))
}

// Watch keeps an eye on the folders until ctx ends, or all have failed.
func (s *Store) Watch(ctx context.Context) error {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for s.Err() == nil {
		select {
		case <-ticker.C:
			for _, f := range s.working() {
				f.look()
			}
		case <-ctx.Done():
			return nil
		}
	}
	return s.Err()
}

func (s *Store) working() []*folder {
	return slices.DeleteFunc(slices.Clone(s.folders), func(f *folder) bool { return f.failed.Load() })
}

func (s *Store) degraded() bool { return len(s.working()) < len(s.folders) }

// failFolder forgets a folder's replicas. Their files are left as they are.
func (s *Store) failFolder(f *folder, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.failed.Swap(true) {
		return
	}
	s.failures = append(s.failures, fmt.Errorf("%s: %w", f.dir, cause))
	for _, e := range s.entries {
		if e.replica.folder == f {
			s.setLocked(e, replica{})
		}
	}
	s.inventory.Add(1)
	s.log.Error("data folder failed; mend or replace it, then restart this datanode", "dir", f.dir, "error", cause)
}

// start makes a replica's files, in the first folder that has room for n bytes
// and works. It tries prefer first, if that is not nil.
func (s *Store) start(prefer *folder, n int64, create func(*folder) (*files, error)) (*files, error) {
	folders := s.working()
	if len(folders) == 0 {
		return nil, s.Err()
	}
	first := slices.Index(folders, prefer)
	if first < 0 {
		first = int(s.turn.Add(1) % uint64(len(folders)))
	}
	var errs []error
	for _, f := range slices.Concat(folders[first:], folders[:first]) {
		err := f.roomToStart(n)
		if err == nil {
			var files *files
			if files, err = create(f); err == nil {
				return files, nil
			}
		}
		errs = append(errs, f.suspect(err))
	}
	return nil, errors.Join(errs...)
}

// Inventory returns a number that is drawn afresh at each start, and changes
// whenever the store loses replicas by itself.
func (s *Store) Inventory() uint64 { return s.inventory.Load() }

func newInventory() uint64 { return rand.Uint64()>>1 + 1 }

// Usage describes the disks. It touches none of them.
func (s *Store) Usage() *fspb.Usage {
	s.mu.Lock()
	u := &fspb.Usage{Used: s.used, Replicas: s.replicas, FailedFolders: int32(len(s.failures))}
	s.mu.Unlock()
	counted := map[uint64]bool{}
	for _, f := range s.working() {
		if space := *f.space.Load(); !counted[space.Device] {
			counted[space.Device] = true
			u.Capacity += space.Capacity
			u.Available += max(0, space.Free-f.reserved(space))
		}
	}
	return u
}

// IDs returns the blocks that have a replica here, in rising order.
func (s *Store) IDs() []uint64 {
	s.mu.Lock()
	ids := make([]uint64, 0, s.replicas)
	for id, e := range s.entries {
		if e.replica.exists() {
			ids = append(ids, id)
		}
	}
	s.mu.Unlock()
	slices.Sort(ids)
	return ids
}

// Describe returns a block's replica as it is remembered, or nil.
func (s *Store) Describe(id uint64) *fspb.Replica { return s.lookup(id).describe(id) }

// Damaged returns the replicas that are known to be damaged.
func (s *Store) Damaged() []*fspb.Block {
	s.mu.Lock()
	defer s.mu.Unlock()
	var blocks []*fspb.Block
	for id := range s.damaged {
		blocks = append(blocks, s.entries[id].replica.describe(id).GetBlock())
	}
	slices.SortFunc(blocks, func(a, b *fspb.Block) int { return cmp.Compare(a.GetId(), b.GetId()) })
	return blocks
}

// Alarm yields a value after Damaged has grown. It is for one receiver.
func (s *Store) Alarm() <-chan struct{} { return s.alarm }

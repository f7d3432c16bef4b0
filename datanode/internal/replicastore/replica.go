package replicastore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	finalized   = fspb.ReplicaState_REPLICA_STATE_FINALIZED
	writing     = fspb.ReplicaState_REPLICA_STATE_WRITING
	interrupted = fspb.ReplicaState_REPLICA_STATE_INTERRUPTED
)

// A replica is what the store knows of one at a moment. The zero value stands
// for none.
type replica struct {
	folder              *folder
	state               fspb.ReplicaState
	kind                checksum.Type // zero if its header could not be read
	stamp, fence, index uint64
	end                 mark
	visible, synced     int64
	damage              error // of kind Corrupt
	// stillborn marks damaged files that show no sign of ever having been synced,
	// such as a crash leaves of a new replica.
	stillborn bool
}

func (r replica) exists() bool { return r.folder != nil }

func (r replica) describe(id uint64) *fspb.Replica {
	if !r.exists() {
		return nil
	}
	return &fspb.Replica{Block: &fspb.Block{Id: id, Stamp: r.stamp, Length: r.end.Length}, State: r.state, VisibleLength: r.visible, SyncedLength: r.synced}
}

// replica returns what f now holds, all of it visible.
func (f *files) replica(state fspb.ReplicaState) replica {
	h := f.header
	return replica{folder: f.folder, state: state, kind: h.Checksum, stamp: h.Stamp, fence: h.Fence, index: h.Index, end: f.end, visible: f.end.Length, synced: h.Synced.Length}
}

// An entry is one block's place in the store.
type entry struct {
	id uint64

	// mu is held for each change to the block's files, and guards what follows.
	mu     sync.Mutex
	gone   bool // no longer in Store.entries
	writer *Writer
	// spares hold older files of the block. They arise when a folder returns
	// from a failure, and go with the replica's tombstone.
	spares []*folder

	// replica is guarded by Store.mu, so that no reader waits for a sync.
	replica replica
	// cuts counts the times that the replica has grown shorter. It changes only
	// under Store.mu.
	cuts atomic.Uint64
}

// lock returns a block's entry, locked, and its replica.
func (s *Store) lock(id uint64) (*entry, replica) {
	for {
		s.mu.Lock()
		e := s.entries[id]
		if e == nil {
			e = &entry{id: id}
			s.entries[id] = e
		}
		s.mu.Unlock()
		e.mu.Lock()
		if !e.gone {
			return e, s.lookup(id)
		}
		e.mu.Unlock()
	}
}

func (s *Store) unlock(e *entry) {
	s.mu.Lock()
	if e.gone = !e.replica.exists() && e.writer == nil && len(e.spares) == 0; e.gone {
		delete(s.entries, e.id)
	}
	s.mu.Unlock()
	e.mu.Unlock()
}

func (s *Store) lookup(id uint64) replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[id]; e != nil {
		return e.replica
	}
	return replica{}
}

// pin is lookup for a reader, who must learn if the replica is cut afterwards.
func (s *Store) pin(id uint64) (r replica, wasCut func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[id]
	if e == nil {
		return replica{}, nil
	}
	cuts := e.cuts.Load()
	return e.replica, func() bool { return e.cuts.Load() != cuts }
}

// set records the replica of a locked entry.
func (s *Store) set(e *entry, r replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setLocked(e, r)
}

func (s *Store) setLocked(e *entry, r replica) {
	if r.exists() && r.folder.failed.Load() {
		r = replica{}
	}
	if e.replica.exists() {
		s.replicas--
	}
	if r.exists() {
		s.replicas++
		s.replicaIndex = max(s.replicaIndex, r.index)
		if r.end.Length < e.replica.end.Length {
			e.cuts.Add(1)
		}
	}
	s.used += r.end.Length - e.replica.end.Length
	e.replica = r
	if r.damage == nil {
		delete(s.damaged, e.id)
	} else if !s.damaged[e.id] {
		s.damaged[e.id] = true
		s.log.Warn("replica is damaged", "block", e.id, "error", r.damage)
		select {
		case s.alarm <- struct{}{}:
		default:
		}
	}
}

// dismiss takes a locked entry's replica from its writer, if it has one.
func (e *entry) dismiss() {
	if e.writer != nil {
		e.writer.files.close()
		e.writer = nil
	}
}

// judge decides what err, met on the files of r, says of that replica: nothing,
// that it is damaged, or that it is lost. It records that in the locked entry,
// and returns the error to report.
func (s *Store) judge(e *entry, r replica, err error) error {
	if !diskFault(err) && !errors.Is(err, errcode.Corrupt) {
		return err
	}
	e.dismiss()
	_ = r.folder.suspect(err)
	path := r.folder.path(e.id)
	if r.folder.failed.Load() || r.folder.missing(path) && r.folder.missing(path+sumsSuffix) {
		s.set(e, replica{})
		s.inventory.Add(1)
		s.log.Warn("replica is lost", "block", e.id, "error", err)
		return errcode.NotFound.Errorf("the replica of block %d is lost: %v", e.id, err)
	}
	r.damage = damage(path, err)
	s.set(e, r)
	return r.damage
}

func damage(path string, cause error) error {
	return errcode.Corrupt.Errorf("replica %s is damaged: %v", path, cause)
}

func (f *folder) missing(path string) bool {
	_, err := f.fs.Size(path)
	return errors.Is(err, fs.ErrNotExist)
}

func absent(id uint64) error { return errcode.NotFound.Errorf("no replica of block %d is here", id) }

// matches fails unless p has the header and the sizes that r was left with. It
// returns what readHeader does.
func (r replica) matches(p pair) (h header, spare int64, err error) {
	if h, spare, err = readHeader(p.sums); err != nil {
		return h, 0, err
	}
	if h.Stamp != r.stamp || h.Index != r.index || h.Checksum != r.kind || r.state == finalized && h.Target != r.end {
		return h, 0, errcode.Corrupt.Errorf("its header has changed")
	}
	return h, spare, r.fits(p)
}

func (r replica) fits(p pair) error {
	data, err := p.data.Size()
	if err != nil {
		return err
	}
	sums, err := p.sums.Size()
	if err != nil {
		return err
	}
	n := r.end.Length
	// The CRC of a partial chunk is taken from memory, so only whole ones count.
	short := data < n || n >= checksum.ChunkSize && sums < sumOffset(n)
	if short || r.state == finalized && (data != n || sums != sumsSize(n)) {
		return errcode.Corrupt.Errorf("its files have %d and %d bytes, where %d and %d are due", data, sums, n, sumsSize(n))
	}
	return nil
}

// edit opens the files of a sound replica, to change them.
func (r replica) edit(id uint64) (*files, error) {
	path := r.folder.path(id)
	p, err := openPair(r.folder.fs, path, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	f := &files{pair: p, folder: r.folder, id: id, path: path, end: r.end, kept: r.end, writtenBack: r.end.Length, named: r.state == finalized}
	if f.header, f.spare, err = r.matches(p); err == nil {
		// The header that counts must be durable before the other is overwritten.
		if err = p.sums.Sync(); err != nil {
			err = errcode.Corrupt.Errorf("%v", err)
		}
	}
	if err == nil && r.state != finalized {
		err = f.trim()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return f, nil
}

// change takes a locked entry's replica from its writer, and applies a durable
// change to it. The files are left open.
func (s *Store) change(e *entry, r replica, apply func(*files) error) (*files, error) {
	e.dismiss()
	if r.damage != nil {
		return nil, r.damage
	}
	f, err := r.edit(e.id)
	if err != nil {
		return nil, s.judge(e, r, err)
	}
	if err := apply(f); err != nil {
		f.close()
		return nil, s.spoil(e, r, f, err)
	}
	return f, nil
}

// spoil records that a change to f failed half way. Whatever the cause, nothing
// more can be promised of those files until a restart has examined them.
func (s *Store) spoil(e *entry, r replica, f *files, cause error) error {
	r.end, r.visible = f.end, min(r.visible, f.end.Length)
	_ = r.folder.suspect(cause)
	return s.judge(e, r, fmt.Errorf("%w: %w", errcode.Corrupt, cause))
}

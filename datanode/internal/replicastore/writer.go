package replicastore

import (
	"io/fs"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
)

// A Spec describes a replica that is about to be made.
type Spec struct {
	ID, Stamp uint64
	// Index is the log index in the token that allows it.
	Index    uint64
	Checksum checksum.Type
}

// A Writer adds to an open replica. It is safe for concurrent use. Once the
// replica is taken from it, by a recovery or a tombstone, its calls fail with
// kind Fenced.
type Writer struct {
	store *Store
	entry *entry
	stamp uint64
	files *files // guarded by entry.mu
}

// Create starts an empty replica. Nothing of it is durable before its first
// Sync or Finish.
func (s *Store) Create(spec Spec) (*Writer, error) {
	e, r := s.lock(spec.ID)
	defer s.unlock(e)
	if r.exists() {
		return nil, errcode.Exists.Errorf("a replica of block %d is here already", spec.ID)
	}
	if err := s.bans.check(spec); err != nil {
		return nil, err
	}
	e.dismiss() // a writer outlasts its replica if their folder fails
	f, err := s.start(nil, 0, func(f *folder) (*files, error) {
		if err := f.makeShard(spec.ID); err != nil {
			return nil, err
		}
		return createFiles(f, f.path(spec.ID), spec)
	})
	if err != nil {
		return nil, err
	}
	s.set(e, f.replica(writing))
	return s.appoint(e, f), nil
}

// A Claim says which replica a writer expects to carry on with.
type Claim struct {
	ID uint64
	// The replica's stamp must be within these two, and becomes the second.
	Stamp, NewStamp      uint64
	MinLength, MaxLength int64
	// Finalized is set if the replica must be so.
	Finalized bool
}

// admits reports why r may not be reopened, if it may not.
func (c Claim) admits(r replica) error {
	switch {
	case !r.exists():
		return absent(c.ID)
	case r.damage != nil:
		return r.damage
	case c.NewStamp < max(r.stamp, r.fence):
		return superseded(c.ID, c.NewStamp, r)
	case r.stamp < c.Stamp:
		return stale(c.ID, c.Stamp, r)
	case r.end.Length < c.MinLength || r.end.Length > c.MaxLength:
		return errcode.NotFound.Errorf("the replica of block %d has %d bytes, where %d to %d are due", c.ID, r.end.Length, c.MinLength, c.MaxLength)
	case c.Finalized && r.state != finalized:
		return errcode.Invalid.Errorf("the replica of block %d is still open", c.ID)
	}
	return nil
}

// Reopen takes a replica from any writer that it has, and durably opens it under
// a new stamp.
func (s *Store) Reopen(c Claim) (*Writer, error) {
	e, r := s.lock(c.ID)
	defer s.unlock(e)
	if err := c.admits(r); err != nil {
		return nil, err
	}
	f, err := s.change(e, r, func(f *files) error {
		// Cutting nothing off verifies the chunk that is about to grow.
		if err := f.cut(f.end.Length); err != nil {
			return err
		}
		f.header.Stamp = c.NewStamp
		return f.commit(false)
	})
	if err != nil {
		return nil, err
	}
	next := f.replica(writing)
	next.visible = max(r.visible, c.MinLength)
	s.set(e, next)
	return s.appoint(e, f), nil
}

func (s *Store) appoint(e *entry, f *files) *Writer {
	e.writer = &Writer{store: s, entry: e, stamp: f.header.Stamp, files: f}
	return e.writer
}

// do runs step if w still has its replica, and publishes the new length.
func (w *Writer) do(step func() error) error {
	s, e := w.store, w.entry
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.writer != w {
		return errcode.Fenced.Errorf("the replica of block %d was taken from this writer: it is being recovered, or was deleted", e.id)
	}
	if err := step(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := e.replica
	if !r.exists() {
		return errcode.Unavailable.Errorf("data folder %s has failed", w.files.folder.dir)
	}
	if r.end, r.synced = w.files.end, w.files.header.Synced.Length; w.files.header.Phase == sealed {
		r.state, r.visible = finalized, r.end.Length
	}
	s.setLocked(e, r)
	return nil
}

// Write stores the part of a write that the replica lacks. It must leave no gap.
func (w *Writer) Write(write Write) error {
	return w.do(func() error { return w.files.folder.suspect(w.files.write(write)) })
}

// Sync makes all that was written durable.
func (w *Writer) Sync() error { return w.do(func() error { return w.commit(false) }) }

// Finish finalizes and syncs the replica, which must have the given length.
func (w *Writer) Finish(length int64) error {
	return w.do(func() error {
		if err := w.files.endsAt(length); err != nil {
			return err
		}
		defer w.entry.dismiss()
		return w.commit(true)
	})
}

func (f *files) endsAt(length int64) error {
	if f.end.Length != length {
		return errcode.Invalid.Errorf("the block was ended at byte %d, but has %d", length, f.end.Length)
	}
	return nil
}

func (w *Writer) commit(seal bool) error {
	s, f := w.store, w.files
	err := f.commit(seal)
	// Files that were unlinked behind our back take a sync without complaint.
	if err == nil && (f.folder.missing(f.path) || f.folder.missing(f.path+sumsSuffix)) {
		err = fs.ErrNotExist
	}
	if err == nil {
		return nil
	}
	if r := s.lookup(w.entry.id); r.exists() {
		return s.spoil(w.entry, r, f, err)
	}
	w.entry.dismiss()
	return err
}

// Acknowledge lets readers see the first length bytes, which the rest of the
// pipeline holds too. It never waits for the disk.
func (w *Writer) Acknowledge(length int64) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	if r := &w.entry.replica; r.stamp == w.stamp {
		r.visible = max(r.visible, min(length, r.end.Length))
	}
}

// Close gives the replica up as it is. Unless finished, it awaits a recovery.
func (w *Writer) Close() {
	e, _ := w.store.lock(w.entry.id)
	defer w.store.unlock(e)
	if e.writer == w {
		e.dismiss()
	}
}

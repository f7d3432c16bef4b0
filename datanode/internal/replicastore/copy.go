package replicastore

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
)

// A Copy is a replica on its way from another datanode. It is no part of the
// store until it is finished. It is for one goroutine at a time.
type Copy struct {
	store *Store
	spec  Spec
	seal  bool
	files *files
}

// Receive starts a copy of length bytes, which will be finalized if seal is set
// and otherwise left open.
func (s *Store) Receive(spec Spec, length int64, seal bool) (*Copy, error) {
	r := s.lookup(spec.ID)
	if err := s.admitsCopy(spec, length, r); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s%d.%d", blockPrefix, spec.ID, s.copies.Add(1))
	f, err := s.start(r.folder, length, func(f *folder) (*files, error) {
		return createFiles(f, filepath.Join(f.dir, incomingDir, name), spec)
	})
	if err != nil {
		return nil, err
	}
	f.named = true // only their final names matter
	return &Copy{store: s, spec: spec, seal: seal, files: f}, nil
}

// admitsCopy fails if a copy has been overtaken: it may come late from a deposed
// leader, and must then not replace r.
func (s *Store) admitsCopy(spec Spec, length int64, r replica) error {
	if spec.Index < r.index || spec.Stamp < max(r.stamp, r.fence) || spec.Stamp == r.stamp && length < r.end.Length {
		return errcode.Fenced.Errorf("a newer replica of block %d is here already", spec.ID)
	}
	return s.bans.check(spec)
}

// Write is as for a Writer.
func (c *Copy) Write(w Write) error { return c.files.folder.suspect(c.files.write(w)) }

// Sync does nothing: a copy is of use only when whole.
func (*Copy) Sync() error { return nil }

// Acknowledge does nothing: a copy has no readers.
func (*Copy) Acknowledge(int64) {}

// Finish syncs the copy, which must have the given length, and puts it in place
// of any older replica.
func (c *Copy) Finish(length int64) error {
	s, f := c.store, c.files
	if err := f.endsAt(length); err != nil {
		return err
	}
	if err := errors.Join(f.folder.makeShard(c.spec.ID), f.commit(c.seal)); err != nil {
		return f.folder.suspect(err)
	}

	e, old := s.lock(c.spec.ID)
	defer s.unlock(e)
	if err := s.admitsCopy(c.spec, length, old); err != nil {
		return err
	}
	if e.writer != nil && old.stamp == c.spec.Stamp && c.seal {
		return errcode.Fenced.Errorf("block %d is being appended to", c.spec.ID)
	}
	e.dismiss()
	r := f.replica(writing)
	if c.seal {
		r.state = finalized
	}
	if old.exists() && old.folder != f.folder && !slices.Contains(e.spares, old.folder) {
		e.spares = append(e.spares, old.folder)
	}
	if err := f.moveTo(f.folder.path(c.spec.ID)); err != nil {
		return s.spoil(e, r, f, err)
	}
	s.set(e, r)
	if f.folder.failed.Load() {
		return errcode.Unavailable.Errorf("data folder %s has failed", f.folder.dir)
	}
	return nil
}

// moveTo renames synced files. A crash may leave one of them beside the other of
// an older replica: if that was this same version the pair is sound, and if not
// it was stale.
func (f *files) moveTo(path string) error {
	for _, suffix := range []string{"", sumsSuffix} {
		if err := f.folder.fs.Rename(f.path+suffix, path+suffix); err != nil {
			return err
		}
	}
	return f.folder.syncDir(filepath.Dir(path))
}

// Close discards the copy, unless it was finished.
func (c *Copy) Close() {
	c.files.close()
	_ = c.files.folder.remove(c.files.path) // the next start tries again
}

package replicastore

import (
	"errors"
	"path/filepath"

	"github.com/tusk/tusk/proto/fspb"
)

// Delete applies tombstones durably. A tombstone removes a replica unless that
// was made under a higher log index, and bars any write or copy under an index
// that is no higher, whether in flight or yet to come.
func (s *Store) Delete(tombstones []*fspb.Tombstone) error {
	s.deleting.Lock()
	defer s.deleting.Unlock()
	var errs []error
	for _, t := range tombstones {
		errs = append(errs, s.delete(t))
	}
	freed := map[*folder]bool{}
	for dir, f := range s.unsynced {
		if err := f.syncDir(dir); err != nil && !f.failed.Load() {
			errs = append(errs, err)
			continue
		}
		delete(s.unsynced, dir)
		freed[f] = true
	}
	for f := range freed {
		// The next heartbeat must show the space, or the namenode would give up more
		// deleted files to make room. The periodic check reports a failure.
		_, _ = f.measure()
	}
	if s.degraded() {
		// A failed folder may hold these replicas, and return with them.
		for _, t := range tombstones {
			s.bans.add(t.GetBlockId(), ban{Index: t.GetIndex()}, true)
		}
	}
	return errors.Join(append(errs, s.saveBans())...)
}

// deleteReturned applies stored tombstones to the replicas found at start.
func (s *Store) deleteReturned() error {
	var due []*fspb.Tombstone
	for id, e := range s.entries {
		// Without a header, a replica's age is unknown.
		if order := s.bans.stored.get(id); order.bars(e.replica.index) && e.replica.kind.Valid() {
			due = append(due, &fspb.Tombstone{BlockId: id, Index: order.Index})
		}
	}
	return s.Delete(due)
}

func (s *Store) delete(t *fspb.Tombstone) error {
	id := t.GetBlockId()
	e, r := s.lock(id)
	defer s.unlock(e)
	if r.index > t.GetIndex() {
		return nil
	}
	s.bans.add(id, ban{Index: t.GetIndex()}, !r.exists())
	e.dismiss()
	holders := e.spares
	if r.exists() {
		holders = append(holders, r.folder)
	}
	for _, f := range holders {
		if f.failed.Load() {
			continue
		}
		path := f.path(id)
		if err := f.suspect(f.remove(path)); err != nil && !f.failed.Load() {
			return err
		}
		if dir := filepath.Dir(path); !f.missing(dir) {
			s.unsynced[dir] = f
		}
	}
	e.spares = nil
	s.set(e, replica{})
	return nil
}

package replicastore

import (
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// BeginRecovery stops a replica's writer for good, syncs what it left and
// describes that. From then on no lower stamp may write or recover the block.
// The result is nil if the store surely holds nothing of it.
func (s *Store) BeginRecovery(id, stamp uint64) (*fspb.Replica, error) {
	e, r := s.lock(id)
	defer s.unlock(e)
	switch {
	case stamp < max(r.stamp, r.fence):
		return nil, superseded(id, stamp, r)
	case !r.exists() && s.degraded():
		return nil, errcode.Unavailable.Errorf("block %d may be in a data folder that has failed; mend it, or restart the datanode without it", id)
	case !r.exists() || r.stillborn:
		s.bans.add(id, ban{Fence: stamp}, true)
		return nil, s.saveBans()
	case stamp == r.stamp && r.damage == nil:
		return r.describe(id), nil // a late repeat of a recovery that has finished
	}
	f, err := s.change(e, r, func(f *files) error {
		f.header.Fence = stamp
		return f.commit(r.state == finalized)
	})
	if err != nil {
		return nil, err
	}
	f.close()
	r = s.lookup(id)
	r.fence = stamp
	s.set(e, r)
	if !r.exists() {
		return nil, errcode.Unavailable.Errorf("data folder %s has failed", f.folder.dir)
	}
	return r.describe(id), nil
}

// FinishRecovery durably cuts, restamps and finalizes a replica, as b says. Its
// recovery must have begun under b's stamp.
func (s *Store) FinishRecovery(b *fspb.Block) error {
	id, stamp, length := b.GetId(), b.GetStamp(), b.GetLength()
	e, r := s.lock(id)
	defer s.unlock(e)
	switch {
	case !r.exists():
		return absent(id)
	case r.stamp == stamp && r.end.Length == length && r.state == finalized:
		return r.damage // a repeat
	case r.stamp >= stamp || r.fence > stamp:
		return superseded(id, stamp, r)
	case r.fence != stamp:
		return errcode.Invalid.Errorf("no recovery of block %d has begun under stamp %d", id, stamp)
	case length < 0 || length > r.end.Length:
		return errcode.Invalid.Errorf("the replica of block %d has %d bytes, and cannot be cut to %d", id, r.end.Length, length)
	}
	f, err := s.change(e, r, func(f *files) error {
		if err := f.cut(length); err != nil {
			return err
		}
		f.header.Stamp = stamp
		return f.commit(true)
	})
	if err != nil {
		return err
	}
	f.close()
	s.set(e, f.replica(finalized))
	return nil
}

func superseded(id, stamp uint64, r replica) error {
	return errcode.Fenced.Errorf("block %d has moved on from stamp %d to %d", id, stamp, max(r.stamp, r.fence))
}

package replicastore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// Check describes a block's replica, having looked at its header and the sizes
// of its files. The result is nil if there is none, and the error of kind
// Corrupt if it is damaged.
func (s *Store) Check(id uint64) (*fspb.Replica, error) {
	// Readers ask this of open replicas, and must not wait for a writer's sync.
	if r := s.lookup(id); !r.exists() || r.damage == nil && r.inspect(id) == nil {
		return r.describe(id), nil
	}
	// Only a look that no change can overlap may condemn.
	e, r := s.lock(id)
	defer s.unlock(e)
	if !r.exists() {
		return nil, nil
	}
	switch err := cmp.Or(s.judge(e, r, r.inspect(id)), r.damage); {
	case err == nil:
		return r.describe(id), nil
	case errors.Is(err, errcode.NotFound):
		return nil, nil
	default:
		return nil, err
	}
}

func (r replica) inspect(id uint64) error {
	p, err := openPair(r.folder.fs, r.folder.path(id), os.O_RDONLY)
	if err != nil {
		return err
	}
	defer p.close()
	_, _, err = r.matches(p)
	return err
}

// Verify is Check, and also compares every byte with its checksum.
func (s *Store) Verify(ctx context.Context, id uint64, pace Pace) (*fspb.Replica, error) {
	described, err := s.Check(id)
	if described == nil {
		return nil, err
	}
	r, err := s.Read(described.GetBlock())
	if err == nil {
		defer r.Close()
		buf, bytes := make([]byte, min(scanSize, r.end.Length)), r.Stream(ctx, pace)
		for err == nil {
			_, err = bytes.Read(buf)
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return r.Replica(), nil
	case !errors.Is(err, errcode.NotFound):
		return nil, err
	case s.lookup(id).exists():
		return nil, errcode.Unavailable.Errorf("%v", err)
	}
	return nil, nil
}

package replicastore

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	positionFile    = "position"
	positionMagic   = "TPOS"
	positionVersion = 1
)

// A position is an fspb.Position as it is stored.
type position struct{ Timeline, TimelineID, Index uint64 }

// history remembers how far the namenodes' history has been seen to go, so that a namenode whose directory has been
// rolled back can be told so.
type history struct {
	advanced chan struct{} // holds a value while latest is unsaved

	mu     sync.Mutex
	latest position
}

// advance reports whether p is later than any position before it.
func (h *history) advance(p position) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.Index <= h.latest.Index {
		return false
	}
	h.latest = p
	return true
}

func (h *history) get() position {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest
}

func (h *history) load(f *folder) error {
	data, err := f.readFile(positionFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		data, err = unwrap(positionMagic, positionVersion, data)
	}
	var p position
	if err == nil && len(data) != binary.Size(p) {
		err = errcode.Corrupt.Errorf("it has the wrong length")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(f.dir, positionFile), err)
	}
	_, _ = binary.Decode(data, binary.BigEndian, &p) // the length has been checked
	h.advance(p)
	return nil
}

// Position returns the latest position in the namenodes' history that this datanode has been told, or nil.
func (s *Store) Position() *fspb.Position {
	p := s.history.get()
	if p.Index == 0 {
		return nil
	}
	return &fspb.Position{Timeline: p.Timeline, TimelineId: p.TimelineID, Index: p.Index}
}

// AdvancePosition notes a position, unless a later one is known. It leaves the disks to SavePositions, so that a
// hung disk delays no heartbeat.
func (s *Store) AdvancePosition(p *fspb.Position) {
	if s.history.advance(position{p.GetTimeline(), p.GetTimelineId(), p.GetIndex()}) {
		select {
		case s.history.advanced <- struct{}{}:
		default:
		}
	}
}

// SavePositions writes the position to every volume each time that it advances, until ctx ends.
func (s *Store) SavePositions(ctx context.Context) {
	for ctx.Err() == nil || len(s.history.advanced) > 0 {
		select {
		case <-s.history.advanced:
			s.savePosition()
		case <-ctx.Done():
		}
	}
}

func (s *Store) savePosition() {
	body, _ := binary.Append(nil, binary.BigEndian, s.history.get()) // every field has a fixed size
	var failure error
	for _, f := range s.working() {
		// A volume that has been unmounted or emptied must not be written to.
		if f.look(); !f.failed.Load() {
			failure = cmp.Or(failure, f.suspect(f.writeFile(positionFile, wrap(positionMagic, positionVersion, body))))
		}
	}
	if failure != nil {
		s.log.Debug("cannot save the position in the namenodes' history", "error", failure)
	}
}

// ReplicaIndex returns the highest log index under which a replica here was written. Unlike the position, it is
// durable as soon as the replica is.
func (s *Store) ReplicaIndex() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replicaIndex
}

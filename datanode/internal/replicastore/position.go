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

// A position is the stored form of an fspb.Position: a point in the namenodes' Raft log.
type position struct{ Timeline, TimelineID, Index uint64 }

// A positionTracker remembers the latest log position that a namenode has reported to this datanode.
// Heartbeats send it back, so that a namenode can detect that its own directory was rolled back.
type positionTracker struct {
	advanced chan struct{} // tells SavePositions that the latest Raft log position has advanced

	mu     sync.Mutex
	latest position
}

// advance records the Raft log position p if it is later than the latest one known, and reports whether it was.
func (h *positionTracker) advance(p position) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.Index <= h.latest.Index {
		return false
	}
	h.latest = p
	return true
}

func (h *positionTracker) get() position {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest
}

func (h *positionTracker) load(v *volume) error {
	data, err := v.readFile(positionFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		data, err = decodeRecord(positionMagic, positionVersion, data)
	}
	var p position
	if err == nil && len(data) != binary.Size(p) {
		err = errcode.Corrupt.Errorf("it has the wrong length")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(v.dir, positionFile), err)
	}
	_, _ = binary.Decode(data, binary.BigEndian, &p) // cannot fail: the length has been checked
	h.advance(p)
	return nil
}

// Position returns the latest log position that a namenode has reported to this datanode, or nil.
func (s *Store) Position() *fspb.Position {
	p := s.position.get()
	if p.Index == 0 {
		return nil
	}
	return &fspb.Position{Timeline: p.Timeline, TimelineId: p.TimelineID, Index: p.Index}
}

// AdvancePosition records a log position in memory, unless a later one is known. SavePositions writes it to
// disk in the background, so that a hung disk cannot delay a heartbeat.
func (s *Store) AdvancePosition(p *fspb.Position) {
	if s.position.advance(position{p.GetTimeline(), p.GetTimelineId(), p.GetIndex()}) {
		select {
		case s.position.advanced <- struct{}{}:
		default:
		}
	}
}

// SavePositions writes the latest known position in the namenodes' Raft log to every volume, each
// time that the position advances, until ctx ends. With the saved position, even a restarted
// datanode can tell a namenode that its directory has been rolled back.
func (s *Store) SavePositions(ctx context.Context) {
	for ctx.Err() == nil || len(s.position.advanced) > 0 {
		select {
		case <-s.position.advanced:
			s.savePosition()
		case <-ctx.Done():
		}
	}
}

func (s *Store) savePosition() {
	body, _ := binary.Append(nil, binary.BigEndian, s.position.get()) // cannot fail: every field has a fixed size
	record := encodeRecord(positionMagic, positionVersion, body)
	var failure error
	for _, v := range s.healthyVolumes() {
		// A volume that has been unmounted or emptied must not be written to.
		if v.checkPresent(); !v.failed.Load() {
			failure = cmp.Or(failure, v.probeOnError(v.writeFile(positionFile, record)))
		}
	}
	if failure != nil {
		s.log.Debug("cannot save the position in the namenodes' history", "error", failure)
	}
}

// ReplicaIndex returns the highest Raft log index in any block token that created a replica in this
// store. Unlike Position, the index is in the replica's header, so it is durable as soon as the
// replica is.
func (s *Store) ReplicaIndex() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replicaIndex
}

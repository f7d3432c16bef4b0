package replicastore

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/tusk/tusk/internal/base/errcode"
)

const (
	fencesFile      = "bans"
	fencesMagic     = "TBAN"
	fencesVersion   = 1
	fenceRecordSize = 24
	// minFencesKept is how many of the latest fences (records of a block's deletion or recovery) a
	// recentFences is sure to remember.
	minFencesKept = 8192
)

// A blockFence rejects delayed attempts to create a replica of a block that has since been deleted or
// recovered.
type blockFence struct {
	// deletedIndex is the Raft log index at which the namenode decided to delete this replica.
	// Block tokens issued at or before that index are rejected, so that a late writer cannot create
	// the replica again.
	deletedIndex  uint64
	recoveryStamp uint64 // set by a block recovery: rejects lower generation stamps
}

func (b blockFence) merge(other blockFence) blockFence {
	return blockFence{max(b.deletedIndex, other.deletedIndex), max(b.recoveryStamp, other.recoveryStamp)}
}

// rejectsIndex reports whether the block was deleted after a token with the given log index was issued.
func (b blockFence) rejectsIndex(index uint64) bool {
	return b.deletedIndex != 0 && index <= b.deletedIndex
}

// recentFences remembers, in bounded memory, which blocks were recently deleted or recovered. It
// holds at least the latest minFencesKept such records (fences), and at most twice as many.
type recentFences struct{ older, newer map[uint64]blockFence }

func (r *recentFences) get(id uint64) blockFence { return r.older[id].merge(r.newer[id]) }

func (r *recentFences) add(id uint64, b blockFence) {
	b = b.merge(r.get(id))
	if r.newer == nil || len(r.newer) >= minFencesKept {
		r.older, r.newer = r.newer, map[uint64]blockFence{}
	}
	r.newer[id] = b
}

// A fenceTable remembers the tombstones and recoveries of blocks that have no replica here, and so no replica
// header to record them in.
type fenceTable struct {
	saving sync.Mutex // serializes writes of the file that holds the stored fences

	mu sync.Mutex
	// A deletion or recovery that found no replica may have overtaken the write that creates it, or
	// the replica may be on a failed volume. The fences of such commands go in stored, which is
	// saved to disk. The fences of ordinary deletions go in memoryOnly, so that a mass deletion
	// cannot evict the stored ones.
	stored, memoryOnly recentFences
	unsaved            bool
}

func (b *fenceTable) add(id uint64, fence blockFence, store bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if store {
		b.stored.add(id, fence)
		b.unsaved = true
	} else {
		b.memoryOnly.add(id, fence)
	}
}

// check returns an error of kind Fenced if the replica that spec describes must not be created,
// because its block has since been deleted or recovered.
func (b *fenceTable) check(spec Spec) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch fence := b.stored.get(spec.ID).merge(b.memoryOnly.get(spec.ID)); {
	case fence.rejectsIndex(spec.Index):
		return errcode.Fenced.Errorf("block %d was deleted from this datanode after its token was issued", spec.ID)
	case spec.Stamp < fence.recoveryStamp:
		return supersededError(spec.ID, spec.Stamp, replica{fence: fence.recoveryStamp})
	}
	return nil
}

func (b *fenceTable) load(v *volume) error {
	data, err := v.readFile(fencesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		data, err = decodeRecord(fencesMagic, fencesVersion, data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(v.dir, fencesFile), err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; len(data) >= fenceRecordSize; data = data[fenceRecordSize:] {
		id, index := binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])
		stamp := binary.BigEndian.Uint64(data[16:])
		b.stored.add(id, blockFence{deletedIndex: index, recoveryStamp: stamp})
	}
	return nil
}

// takeUnsaved returns the new contents of the file that records deleted and recovered blocks
// (fencesFile), or nil if b.stored has not changed since the last call.
func (b *fenceTable) takeUnsaved() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.unsaved {
		return nil
	}
	b.unsaved = false
	var body []byte
	for _, generation := range []map[uint64]blockFence{b.stored.older, b.stored.newer} {
		for id, fence := range generation {
			for _, n := range [...]uint64{id, fence.deletedIndex, fence.recoveryStamp} {
				body = binary.BigEndian.AppendUint64(body, n)
			}
		}
	}
	return encodeRecord(fencesMagic, fencesVersion, body)
}

// saveFences durably writes the stored records of deleted and recovered blocks (fences) to the
// first volume where the write succeeds.
func (s *Store) saveFences() error {
	s.fences.saving.Lock()
	defer s.fences.saving.Unlock()
	data := s.fences.takeUnsaved()
	if data == nil {
		return nil
	}
	var err error
	for _, v := range s.healthyVolumes() {
		if err = v.probeOnError(v.writeFile(fencesFile, data)); err == nil {
			return nil
		}
	}
	s.fences.mu.Lock()
	s.fences.unsaved = true
	s.fences.mu.Unlock()
	return cmp.Or(err, s.Err())
}

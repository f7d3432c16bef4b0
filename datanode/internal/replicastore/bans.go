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
	bansFile    = "bans"
	bansMagic   = "TBAN"
	bansVersion = 1
	banSize     = 24
	// bansKept is the least number of recent bans of each sort that are kept.
	bansKept = 8192
)

// A ban bars late attempts to make a replica of a block.
type ban struct {
	Index uint64 // of a tombstone: no token up to this index may
	Fence uint64 // of a recovery: no lower stamp may
}

func (b ban) and(other ban) ban { return ban{max(b.Index, other.Index), max(b.Fence, other.Fence)} }

func (b ban) bars(index uint64) bool { return b.Index != 0 && index <= b.Index }

// recentBans holds the latest bans: at least bansKept, and at most twice that.
type recentBans struct{ older, newer map[uint64]ban }

func (r *recentBans) get(id uint64) ban { return r.older[id].and(r.newer[id]) }

func (r *recentBans) add(id uint64, b ban) {
	b = b.and(r.get(id))
	if r.newer == nil || len(r.newer) >= bansKept {
		r.older, r.newer = r.newer, map[uint64]ban{}
	}
	r.newer[id] = b
}

// bans remembers the orders that have no replica to be kept in.
type bans struct {
	saving sync.Mutex // orders writes of the file

	mu sync.Mutex
	// An order that found no replica may have overtaken its write, or missed a
	// failed folder. Those are stored, and a mass deletion does not crowd them out.
	stored, other recentBans
	unsaved       bool
}

func (b *bans) add(id uint64, order ban, store bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if store {
		b.stored.add(id, order)
		b.unsaved = true
	} else {
		b.other.add(id, order)
	}
}

func (b *bans) check(spec Spec) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch order := b.stored.get(spec.ID).and(b.other.get(spec.ID)); {
	case order.bars(spec.Index):
		return errcode.Fenced.Errorf("block %d was deleted from this datanode after its token was issued", spec.ID)
	case spec.Stamp < order.Fence:
		return superseded(spec.ID, spec.Stamp, replica{fence: order.Fence})
	}
	return nil
}

func (b *bans) load(f *folder) error {
	data, err := f.readFile(bansFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		data, err = unwrap(bansMagic, bansVersion, data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(f.dir, bansFile), err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; len(data) >= banSize; data = data[banSize:] {
		b.stored.add(binary.BigEndian.Uint64(data), ban{binary.BigEndian.Uint64(data[8:]), binary.BigEndian.Uint64(data[16:])})
	}
	return nil
}

// takeUnsaved returns the file's contents if they have changed, else nil.
func (b *bans) takeUnsaved() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.unsaved {
		return nil
	}
	b.unsaved = false
	var body []byte
	for _, generation := range []map[uint64]ban{b.stored.older, b.stored.newer} {
		for id, order := range generation {
			for _, n := range [...]uint64{id, order.Index, order.Fence} {
				body = binary.BigEndian.AppendUint64(body, n)
			}
		}
	}
	return wrap(bansMagic, bansVersion, body)
}

// saveBans makes the stored bans durable, in the first folder that takes them.
func (s *Store) saveBans() error {
	s.bans.saving.Lock()
	defer s.bans.saving.Unlock()
	data := s.bans.takeUnsaved()
	if data == nil {
		return nil
	}
	var err error
	for _, f := range s.working() {
		if err = f.suspect(f.writeFile(bansFile, data)); err == nil {
			return nil
		}
	}
	s.bans.mu.Lock()
	s.bans.unsaved = true
	s.bans.mu.Unlock()
	return cmp.Or(err, s.Err())
}

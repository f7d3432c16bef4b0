package mapout

import "github.com/tusk/tusk/internal/engine/sorted"

// An arena is the buffer that keeps every record. A reference is an offset in
// its data.
type arena struct {
	budget int
	sorter *sorter
	data   []byte
	index  []entry
}

// newArena reserves all the space that either slice could need. Pages that are
// never touched cost nothing, whereas growing would copy and leave garbage.
func newArena(budget int, s *sorter) *arena {
	const smallestRecord = 2
	return &arena{
		budget: budget,
		sorter: s,
		data:   make([]byte, 0, budget),
		index:  make([]entry, 0, budget/(entrySize+smallestRecord)+1),
	}
}

func (a *arena) add(key, value []byte) (full bool) {
	a.index = append(a.index, a.sorter.entry(key, uint32(len(a.data))))
	a.data = sorted.AppendRecord(a.data, key, value)
	return len(a.data)+len(a.index)*entrySize >= a.budget
}

func (a *arena) entries(*sorter) []entry { return a.index }

func (a *arena) record(ref uint32) (key, value []byte) {
	key, value, _ = sorted.CutRecord(a.data[ref:])
	return key, value
}

func (a *arena) reset() { a.data, a.index = a.data[:0], a.index[:0] }

package collector

import "github.com/tusk/tusk/internal/mapred/spill"

// An arena is the sort buffer for a job without a combiner: it appends every record to one byte slice. An entry's
// ref is the record's offset in that slice.
type arena struct {
	budget int
	sorter *sorter
	data   []byte
	index  []entry

	touched byte // keeps the bytes that arena.touch loads to warm the CPU cache, or the compiler would drop the loads
}

// newArena allocates data and index at their full capacity. Pages that are never touched use no memory, whereas
// growing the slices would copy them and leave garbage.
func newArena(budget int, s *sorter) *arena {
	// The index gets at most a third of the budget, because Go's garbage collector counts reserved
	// memory as live.
	const indexShare = 3
	a := &arena{
		budget: budget,
		sorter: s,
		data:   make([]byte, 0, budget),
		index:  make([]entry, 0, budget/indexShare/entrySize+1),
	}
	adviseHugePages(a.data)
	adviseHugePages(a.index)
	return a
}

func (a *arena) add(key, value []byte) (full bool) {
	a.index = append(a.index, a.sorter.entry(key, uint32(len(a.data))))
	a.data = spill.AppendRecord(a.data, key, value)
	return len(a.data)+len(a.index)*entrySize >= a.budget || len(a.index) == cap(a.index)
}

func (a *arena) entries(*sorter) []entry { return a.index }

func (a *arena) record(ref uint32) (key, value []byte) {
	key, value, _ = spill.CutRecord(a.data[ref:])
	return key, value
}

func (a *arena) key(ref uint32) []byte {
	key, _ := a.record(ref)
	return key
}

// touch loads the first two cache lines of each entry's record, since few records lie within one line.
func (a *arena) touch(entries []entry) {
	const cacheLine = 64
	var touched byte
	for _, e := range entries {
		touched |= a.data[e.ref] | a.data[min(int(e.ref)+cacheLine, len(a.data)-1)]
	}
	a.touched = touched
}

func (a *arena) write(w *spill.Writer, batch []entry) {
	a.touch(batch)
	for _, e := range batch {
		w.Add(a.record(e.ref))
	}
}

func (a *arena) reset() { a.data, a.index = a.data[:0], a.index[:0] }

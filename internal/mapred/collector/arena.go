package collector

import "github.com/tusk/tusk/internal/mapred/spill"

// An arena is the buffer that keeps every record. A reference is an offset in
// its data.
type arena struct {
	budget int
	sorter *sorter
	data   []byte
	index  []entry

	touched byte // keeps the compiler from dropping the loads that prefetch
}

// newArena reserves all the space that either slice could need. Pages that are
// never touched cost nothing, whereas growing would copy and leave garbage.
func newArena(budget int, s *sorter) *arena {
	const indexShare = 3 // of the budget, at most; the collector counts what is reserved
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

// touch loads two cache lines a record, since few lie within one.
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

package collector

import "github.com/tusk/tusk/internal/mapred/spill"

// A Presorter sorts a map's records for a combiner that takes all values of a key at once, as a reducer does. The
// combiner's output goes to a Collector and is sorted again, so unlike in Hadoop the combiner may change keys and
// emit in any order.
type Presorter struct {
	arena *arena
	drain func(spill.Records) error
	err   error
}

// NewPresorter returns a Presorter that, whenever its buffer is full, calls drain with the buffered records in key
// order. A nil compare means byte order.
func NewPresorter(bufferBytes int, compare func(a, b []byte) int, drain func(spill.Records) error) *Presorter {
	return &Presorter{arena: newArena(bufferBytes, newSorter(1, nil, compare)), drain: drain}
}

// Add copies a record into the buffer, and drains the buffer if it is full. After an error, Add and Flush return
// that error.
func (p *Presorter) Add(key, value []byte) error {
	if p.arena.add(key, value) {
		return p.Flush()
	}
	return p.err
}

// Flush drains the buffer, unless it is empty.
func (p *Presorter) Flush() error {
	defer p.arena.reset()
	if entries := p.arena.index; len(entries) > 0 && p.err == nil {
		p.arena.sorter.sort(entries, p.arena)
		p.err = p.drain(&replay{p.arena, entries})
	}
	return p.err
}

// A replay iterates over the records in the sort buffer, in the order of their sorted entries.
type replay struct {
	arena   *arena
	entries []entry
}

func (r *replay) Next() (key, value []byte, ok bool) {
	if len(r.entries) == 0 {
		return nil, nil, false
	}
	key, value = r.arena.record(r.entries[0].ref)
	r.entries = r.entries[1:]
	return key, value, true
}

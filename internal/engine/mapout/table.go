package mapout

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

const (
	slotSize     = 32
	firstSlots   = 1 << 10
	growthFactor = 8
	// batchSize is how many records wait, so that their cache misses overlap.
	batchSize = 128
)

// A slot is half a cache line, and all that a short record ever touches.
type slot struct{ key, value cell }

// A table is the buffer that keeps one combined value a key. It uses open
// addressing with linear probing. A reference is the index of a slot.
type table struct {
	budget  int
	combine func(dst, a, b []byte) []byte

	slots   []slot
	used    int
	heap    []byte  // long keys and values
	index   []entry // kept from one spill to the next
	scratch []byte

	batch   [batchSize]slot
	hashes  [batchSize]uint32
	waiting int
	touched byte // keeps the compiler from dropping the loads that prefetch

	// Random seeds keep any fixed input from colliding.
	shortSeed [2]uint64
	longSeed  maphash.Seed
}

func newTable(budget int, combine func(dst, a, b []byte) []byte) *table {
	t := &table{
		budget:    budget,
		combine:   combine,
		scratch:   make([]byte, 0, len(cell{})),
		shortSeed: [2]uint64{rand.Uint64(), rand.Uint64()},
		longSeed:  maphash.MakeSeed(),
	}
	t.slots = make([]slot, min(firstSlots, t.maxSlots()))
	return t
}

// maxSlots leaves room in the budget for the sort's entries and some heap, and
// room in the smallest table for one more batch.
func (t *table) maxSlots() int { return max(t.budget/8*5/slotSize, 5*batchSize) }

func (t *table) add(key, value []byte) (full bool) {
	if len(key) > maxShort || len(value) > maxShort {
		t.addLong(key, value)
		return t.full()
	}
	s := &t.batch[t.waiting]
	s.key.setShort(s.key.widen(key))
	s.value.setShort(s.value.widen(value))
	if t.waiting++; t.waiting < batchSize {
		return false
	}
	t.flush()
	return t.full()
}

func (t *table) hashShort(key *cell) uint32 {
	lo, hi := key.words()
	hi, lo = bits.Mul64(lo^t.shortSeed[0], hi^t.shortSeed[1])
	return uint32((hi ^ lo) * 0x9E3779B97F4A7C15 >> 32)
}

// home returns the first slot to try. It rises with the hash, so growing the
// table walks both the old slots and the new in order.
func (t *table) home(hash uint32) int { return int(uint64(hash) * uint64(len(t.slots)) >> 32) }

func (t *table) after(i int) int {
	if i++; i == len(t.slots) {
		return 0
	}
	return i
}

// flush moves the batch into the table.
func (t *table) flush() {
	hashes := t.hashes[:t.waiting]
	for i := range hashes {
		hashes[i] = t.hashShort(&t.batch[i].key)
	}
	var touched byte
	for _, hash := range hashes {
		touched |= t.slots[t.home(hash)].key[0]
	}
	t.touched, t.waiting = touched, 0
	for i, hash := range hashes {
		r := &t.batch[i]
		if s := t.findShort(&r.key, hash); s.key.empty() {
			*s = *r
			t.used++
		} else {
			t.fold(&s.value, r.value.bytes(nil))
		}
	}
}

// findShort returns the slot that holds key, or the empty one where it belongs.
func (t *table) findShort(key *cell, hash uint32) *slot {
	for i := t.home(hash); ; i = t.after(i) {
		if s := &t.slots[i]; s.key == *key || s.key.empty() {
			return s
		}
	}
}

// findLong is findShort for a long key.
func (t *table) findLong(key []byte, hash uint32) *slot {
	for i := t.home(hash); ; i = t.after(i) {
		s := &t.slots[i]
		if s.key.empty() || (s.key.long() && s.key.extra() == hash && bytes.Equal(s.key.bytes(t.heap), key)) {
			return s
		}
	}
}

// addLong adds a record whose key or value is long.
func (t *table) addLong(key, value []byte) {
	var k cell
	var s *slot
	if len(key) <= maxShort {
		k.setShort(k.widen(key))
		s = t.findShort(&k, t.hashShort(&k))
	} else {
		hash := uint32(maphash.Bytes(t.longSeed, key))
		if s = t.findLong(key, hash); s.key.empty() {
			k.setLong(t.allocate(key, len(key)), len(key), hash)
		}
	}
	if !s.key.empty() {
		t.fold(&s.value, value)
		return
	}
	s.key = k
	t.used++
	t.store(&s.value, value)
}

// fold combines value into c.
func (t *table) fold(c *cell, value []byte) {
	total := t.combine(t.scratch, c.bytes(t.heap), value)
	if len(total) <= maxShort {
		c.setShort(c.widen(total))
		return
	}
	t.scratch = total[:0]
	t.store(c, total)
}

func (t *table) store(c *cell, value []byte) {
	switch {
	case len(value) <= maxShort:
		c.setShort(c.widen(value))
	case !c.long():
		c.setLong(t.allocate(value, len(value)), len(value), uint32(len(value)))
	case len(value) > int(c.extra()): // it grew once, and is likely to again
		room := len(value) + len(value)/2
		c.setLong(t.allocate(value, room), len(value), uint32(room))
	default:
		offset, _ := c.words()
		c.setLong(int(uint32(offset)), copy(t.heap[uint32(offset):], value), c.extra())
	}
}

// allocate copies b to the heap, with room bytes to itself, and returns its offset.
func (t *table) allocate(b []byte, room int) int {
	if t.heap == nil {
		t.heap = make([]byte, 0, t.budget) // costs nothing until it is touched
	}
	offset := len(t.heap)
	t.heap = append(append(t.heap, b...), make([]byte, room-len(b))...)
	return offset
}

// full grows the table if that is due and the budget allows. It reports
// whether the table must be emptied instead.
func (t *table) full() bool {
	rest := t.used*entrySize + len(t.heap)
	if 2*t.used > len(t.slots) {
		if n := min(growthFactor*len(t.slots), t.maxSlots()); n > len(t.slots) && n*slotSize+rest < t.budget {
			t.grow(n)
		}
	}
	return 4*t.used > 3*len(t.slots) || min(len(t.slots)*slotSize, t.budget/8*5)+rest > t.budget
}

func (t *table) grow(n int) {
	old := t.slots
	t.slots = make([]slot, n)
	adviseHugePages(t.slots)
	for i := range old {
		s := &old[i]
		switch {
		case s.key.empty():
		case s.key.long():
			*t.findLong(s.key.bytes(t.heap), s.key.extra()) = *s
		default:
			*t.findShort(&s.key, t.hashShort(&s.key)) = *s
		}
	}
}

func (t *table) entries(s *sorter) []entry {
	t.flush()
	if cap(t.index) < t.used {
		t.index = make([]entry, 0, t.used+batchSize)
	}
	index := t.index[:0]
	for i := range t.slots {
		if key := &t.slots[i].key; !key.empty() {
			index = append(index, s.entry(key.bytes(t.heap), uint32(i)))
		}
	}
	return index
}

func (t *table) record(ref uint32) (key, value []byte) {
	s := &t.slots[ref]
	return s.key.bytes(t.heap), s.value.bytes(t.heap)
}

func (t *table) reset() {
	clear(t.slots)
	t.used, t.waiting, t.heap = 0, 0, t.heap[:0]
}

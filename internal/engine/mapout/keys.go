package mapout

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

const (
	slotSize     = 20
	firstSlots   = 1 << 11
	growthFactor = 4
	// batchSize is how many records wait, so that their cache misses overlap.
	batchSize = 128
)

type slot struct {
	key    cell
	number uint32
}

// A keySet numbers distinct keys from 0, in the order in which it meets them. It
// uses open addressing with linear probing. It is not generic, since the compiler
// would then build it anew in each job's package, without inlining.
type keySet struct {
	budget    int
	valueSize int // what each key costs its user besides

	slots []slot
	used  int
	heap  []byte  // for what does not fit in a cell
	index []entry // kept from one spill to the next

	batch   [batchSize]cell
	numbers [batchSize]uint32
	waiting int
	touched byte // keeps the compiler from dropping the loads that prefetch

	// Random seeds keep any fixed input from colliding.
	shortSeed [2]uint64
	longSeed  maphash.Seed
}

func newKeySet(budget, valueSize int) keySet {
	t := keySet{budget: budget, valueSize: valueSize, shortSeed: [2]uint64{rand.Uint64(), rand.Uint64()}, longSeed: maphash.MakeSeed()}
	t.slots = make([]slot, min(firstSlots, t.maxSlots()))
	return t
}

// maxSlots leaves room in the budget for values, the sort's entries and some heap,
// and room in the smallest set for one more batch.
func (t *keySet) maxSlots() int { return max(t.budget/2/slotSize, 5*batchSize) }

// queue adds a short key to the batch, and returns its place there.
func (t *keySet) queue(key []byte) int {
	c := &t.batch[t.waiting]
	c.setShort(c.widen(key))
	t.waiting++
	return t.waiting - 1
}

// resolve empties the batch, and returns the number of each of its keys.
func (t *keySet) resolve() []uint32 {
	numbers := t.numbers[:t.waiting] // they start as the slots to try first
	for i := range numbers {
		numbers[i] = t.home(t.hashShort(&t.batch[i]))
	}
	var touched byte
	for _, home := range numbers {
		touched |= t.slots[home].key[0]
	}
	t.touched, t.waiting = touched, 0
	for i, home := range numbers {
		key := &t.batch[i]
		s := t.findShort(key, home)
		if s.key.empty() {
			t.fill(s, key)
		}
		numbers[i] = s.number
	}
	return numbers
}

// number returns the number of any key, without waiting for a batch.
func (t *keySet) number(key []byte) uint32 {
	var k cell
	var s *slot
	if len(key) <= maxShort {
		k.setShort(k.widen(key))
		s = t.findShort(&k, t.home(t.hashShort(&k)))
	} else {
		hash := uint32(maphash.Bytes(t.longSeed, key))
		if s = t.findLong(key, hash); s.key.empty() {
			k.setLong(t.allocate(key, len(key)), len(key), hash)
		}
	}
	if s.key.empty() {
		t.fill(s, &k)
	}
	return s.number
}

func (t *keySet) fill(s *slot, key *cell) {
	*s = slot{*key, uint32(t.used)}
	t.used++
}

func (t *keySet) hashShort(key *cell) uint32 {
	lo, hi := key.words()
	hi, lo = bits.Mul64(lo^t.shortSeed[0], hi^t.shortSeed[1])
	return uint32((hi ^ lo) * 0x9E3779B97F4A7C15 >> 32)
}

// home returns the first slot to try. It rises with the hash, so growing the
// set walks both the old slots and the new in order.
func (t *keySet) home(hash uint32) uint32 { return uint32(uint64(hash) * uint64(len(t.slots)) >> 32) }

func (t *keySet) after(i uint32) uint32 {
	if i++; int(i) == len(t.slots) {
		return 0
	}
	return i
}

// findShort returns the slot that holds key, or the empty one where it belongs.
func (t *keySet) findShort(key *cell, home uint32) *slot {
	for i := home; ; i = t.after(i) {
		if s := &t.slots[i]; s.key == *key || s.key.empty() {
			return s
		}
	}
}

// findLong is findShort for a long key.
func (t *keySet) findLong(key []byte, hash uint32) *slot {
	for i := t.home(hash); ; i = t.after(i) {
		s := &t.slots[i]
		if s.key.empty() || (s.key.long() && s.key.extra() == hash && bytes.Equal(s.key.bytes(t.heap), key)) {
			return s
		}
	}
}

// allocate copies b to the heap, with room bytes to itself, and returns its offset.
func (t *keySet) allocate(b []byte, room int) int {
	if t.heap == nil {
		t.heap = make([]byte, 0, t.budget) // costs nothing until it is touched
	}
	offset := len(t.heap)
	t.heap = append(append(t.heap, b...), make([]byte, room-len(b))...)
	return offset
}

// full grows the set if that is due and the budget allows. It reports whether
// the set must be emptied instead.
func (t *keySet) full() bool {
	rest := t.used*(entrySize+t.valueSize) + len(t.heap)
	if 2*t.used > len(t.slots) {
		if n := min(growthFactor*len(t.slots), t.maxSlots()); n > len(t.slots) && n*slotSize+rest < t.budget {
			t.grow(n)
		}
	}
	return t.used > t.capacity()-batchSize || min(len(t.slots)*slotSize, t.budget/2)+rest > t.budget
}

// capacity is the most keys that the set holds before it grows or is emptied.
func (t *keySet) capacity() int { return len(t.slots)/4*3 + batchSize }

func (t *keySet) grow(n int) {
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
			*t.findShort(&s.key, t.home(t.hashShort(&s.key))) = *s
		}
	}
}

// entries returns one for each key. A reference is the index of a slot.
func (t *keySet) entries(s *sorter) []entry {
	if cap(t.index) < t.used {
		t.index = make([]entry, 0, t.used+batchSize)
		adviseHugePages(t.index)
	}
	index := t.index[:0]
	for i := range t.slots {
		if key := &t.slots[i].key; !key.empty() {
			index = append(index, s.entry(key.bytes(t.heap), uint32(i)))
		}
	}
	return index
}

func (t *keySet) key(ref uint32) []byte { return t.slots[ref].key.bytes(t.heap) }

func (t *keySet) touch(entries []entry) {
	var touched byte
	for _, e := range entries {
		touched |= t.slots[e.ref].key[0]
	}
	t.touched = touched
}

func (t *keySet) reset() {
	clear(t.slots)
	t.used, t.waiting, t.heap = 0, 0, t.heap[:0]
}

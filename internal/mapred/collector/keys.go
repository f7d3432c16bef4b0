package collector

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

const (
	slotSize     = 32
	firstSlots   = 1 << 11
	growthFactor = 4
	// batchSize is how many records wait, so that their cache misses overlap.
	batchSize = 128
)

type slot struct {
	key   cell
	value [2]uint64 // beside the key, so that a record misses the cache once
}

// A place is a key's slot until the set next grows.
type place struct {
	*slot
	fresh bool // it has no value yet
}

// A keySet gives each distinct key a slot, by open addressing with linear probing.
// It is not generic, since the compiler would then build it anew in each job's
// package, without inlining.
type keySet struct {
	budget int

	slots []slot
	used  int
	heap  []byte  // for what does not fit in a cell
	index []entry // kept from one spill to the next

	batch [batchSize]struct {
		key  cell
		hash uint32
	}
	places  [batchSize]place
	waiting int

	// Random seeds keep any fixed input from colliding.
	shortSeed [2]uint64
	longSeed  maphash.Seed
}

func newKeySet(budget int) keySet {
	t := keySet{budget: budget, shortSeed: [2]uint64{rand.Uint64(), rand.Uint64()}, longSeed: maphash.MakeSeed()}
	t.slots = make([]slot, min(firstSlots, t.maxSlots()))
	return t
}

// maxSlots leaves room in the budget for the sort's entries and some heap,
// and room in the smallest set for one more batch.
func (t *keySet) maxSlots() int { return max(t.budget/2/slotSize, 5*batchSize) }

// queue adds a short key to the batch, and returns its place there. The key's slot
// comes into the cache while the map goes on.
func (t *keySet) queue(key []byte) int {
	i := t.waiting
	q := &t.batch[i]
	q.key.setShort(q.key.widen(key))
	q.hash, t.waiting = t.hashShort(&q.key), i+1
	prefetch(&t.slots[t.home(q.hash)])
	return i
}

// resolve empties the batch, and returns the place of each of its keys.
func (t *keySet) resolve() []place {
	places := t.places[:t.waiting]
	for i := range places {
		q := &t.batch[i]
		places[i] = t.claim(t.findShort(&q.key, t.home(q.hash)), &q.key)
	}
	t.waiting = 0
	return places
}

// place returns the place of any key, without waiting for a batch.
func (t *keySet) place(key []byte) place {
	var k cell
	if len(key) <= maxShort {
		k.setShort(k.widen(key))
		return t.claim(t.findShort(&k, t.home(t.hashShort(&k))), &k)
	}
	hash := uint32(maphash.Bytes(t.longSeed, key))
	s := t.findLong(key, hash)
	if s.key.empty() {
		k.setLong(t.allocate(key, len(key)), len(key), hash)
	}
	return t.claim(s, &k)
}

// claim gives s to key, if it is empty.
func (t *keySet) claim(s *slot, key *cell) place {
	if !s.key.empty() {
		return place{slot: s}
	}
	s.key = *key
	t.used++
	return place{slot: s, fresh: true}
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
	rest := t.used*entrySize + len(t.heap)
	if 2*t.used > len(t.slots) {
		if n := min(growthFactor*len(t.slots), t.maxSlots()); n > len(t.slots) && n*slotSize+rest < t.budget {
			t.grow(n)
		}
	}
	return t.used > len(t.slots)/4*3 || min(len(t.slots)*slotSize, t.budget/2)+rest > t.budget
}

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
	for _, e := range entries {
		prefetch(&t.slots[e.ref])
	}
}

func (t *keySet) reset() {
	clear(t.slots)
	t.used, t.waiting, t.heap = 0, 0, t.heap[:0]
}

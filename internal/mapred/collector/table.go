package collector

import (
	"unsafe"

	"github.com/tusk/tusk/internal/mapred/spill"
)

// A table is the sort buffer for a job with a combiner: a hash table that keeps one combined value per key. Values
// are stored in the slots as raw words, so V must fit there (see Fits) and contain no pointers.
type table[V any] struct {
	keySet
	combine func(a, b V) V
	// encode returns the bytes of a value, which are valid until its next call.
	encode func(v *V) []byte
	queued [batchSize]V
}

// Fits reports whether a V is small enough to be stored in a hash table slot, which Totals requires.
func Fits[V any]() bool { return unsafe.Sizeof(*new(V)) <= unsafe.Sizeof(slot{}.value) }

func newTable[V any](budget int, combine func(a, b V) V, encode func(*V) []byte) table[V] {
	if !Fits[V]() {
		panic("collector: a value is too large for a slot")
	}
	return table[V]{keySet: newKeySet(budget), combine: combine, encode: encode}
}

func (*table[V]) value(s *slot) *V { return (*V)(unsafe.Pointer(&s.value)) }

// put adds a record, and reports whether the table must be spilled before the next record.
func (t *table[V]) put(key []byte, value V) (full bool) {
	if len(key) > maxShort {
		t.fold([]place{t.place(key)}, []V{value})
		return t.full()
	}
	i := t.queue(key)
	if t.queued[i] = value; i < batchSize-1 {
		return false
	}
	t.fold(t.resolve(), t.queued[:])
	return t.full()
}

func (t *table[V]) fold(places []place, values []V) {
	for i, p := range places {
		if total := t.value(p.slot); p.fresh {
			*total = values[i]
		} else {
			*total = t.combine(*total, values[i])
		}
	}
}

func (t *table[V]) entries(s *sorter) []entry {
	t.fold(t.resolve(), t.queued[:])
	return t.keySet.entries(s)
}

func (t *table[V]) write(w *spill.Writer, batch []entry) {
	t.touch(batch)
	for _, e := range batch {
		w.Add(t.key(e.ref), t.encode(t.value(&t.slots[e.ref])))
	}
}

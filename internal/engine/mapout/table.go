package mapout

import (
	"unsafe"

	"github.com/tusk/tusk/internal/engine/sorted"
)

// A table is the buffer that keeps one combined value a key.
type table[V any] struct {
	keySet
	combine func(a, b V) V
	// encode returns the bytes of a value, which are valid until its next call.
	encode func(v *V) []byte

	values []V // by the number of their key
	queued [batchSize]V
	loaded V // keeps the compiler from dropping the loads that prefetch
}

func newTable[V any](budget int, combine func(a, b V) V, encode func(*V) []byte) table[V] {
	var v V
	return table[V]{keySet: newKeySet(budget, int(unsafe.Sizeof(v))), combine: combine, encode: encode}
}

// put adds a record, and reports whether the table must be emptied before the next.
func (t *table[V]) put(key []byte, value V) (full bool) {
	if len(key) > maxShort {
		t.fold(t.number(key), value)
		return t.full()
	}
	i := t.queue(key)
	if t.queued[i] = value; i < batchSize-1 {
		return false
	}
	t.flush()
	return t.full()
}

func (t *table[V]) flush() {
	numbers := t.resolve()
	for _, n := range numbers { // misses overlap here, as they would not across calls
		if int(n) < len(t.values) {
			t.loaded = t.values[n]
		}
	}
	for i, n := range numbers {
		if int(n) < len(t.values) {
			t.values[n] = t.combine(t.values[n], t.queued[i])
		} else {
			t.append(t.queued[i])
		}
	}
}

func (t *table[V]) fold(n uint32, value V) {
	if int(n) < len(t.values) {
		t.values[n] = t.combine(t.values[n], value)
	} else {
		t.append(value)
	}
}

// append keeps the first value of a key. The values grow in step with the keys.
func (t *table[V]) append(value V) {
	if len(t.values) == cap(t.values) {
		grown := make([]V, 0, t.capacity())
		adviseHugePages(grown)
		t.values = append(grown, t.values...)
	}
	t.values = append(t.values, value)
}

func (t *table[V]) entries(s *sorter) []entry {
	t.flush()
	return t.keySet.entries(s)
}

func (t *table[V]) write(w *sorted.Writer, batch []entry) {
	t.touch(batch)
	for i, e := range batch {
		t.queued[i] = t.values[t.slots[e.ref].number]
	}
	for i, e := range batch {
		w.Add(t.key(e.ref), t.encode(&t.queued[i]))
	}
}

func (t *table[V]) reset() {
	t.keySet.reset()
	t.values = t.values[:0]
}

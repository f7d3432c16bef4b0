package collector

// A byteTable is a table whose values are encoded, and so of any length.
type byteTable struct {
	table[cell]
	combineBytes func(dst, a, b []byte) []byte
	// Cells whose bytes go to combineBytes lie here, or each would be allocated.
	first, second cell
	scratch       []byte
}

func newByteTable(budget int, combine func(dst, a, b []byte) []byte) *byteTable {
	t := &byteTable{combineBytes: combine, scratch: make([]byte, 0, len(cell{}))}
	t.table = newTable(budget, func(a, b cell) cell {
		t.first, t.second = a, b
		t.foldBytes(&t.first, t.second.bytes(t.heap))
		return t.first
	}, func(c *cell) []byte { return c.bytes(t.heap) })
	return t
}

func (t *byteTable) add(key, value []byte) (full bool) {
	if len(value) <= maxShort {
		var c cell
		c.setShort(c.widen(value))
		return t.put(key, c)
	}
	if p := t.place(key); p.fresh {
		t.store(t.value(p.slot), value)
	} else {
		t.foldBytes(t.value(p.slot), value)
	}
	return t.full()
}

// foldBytes combines value into c.
func (t *byteTable) foldBytes(c *cell, value []byte) {
	total := t.combineBytes(t.scratch, c.bytes(t.heap), value)
	if len(total) > maxShort {
		t.scratch = total[:0]
	}
	t.store(c, total)
}

func (t *byteTable) store(c *cell, value []byte) {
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

// Totals take the place of a Collector's Add for small values that point to no memory,
// such as numbers. These are combined as they are, and encoded only to be spilled.
type Totals[V any] struct {
	table     table[V]
	collector *Collector
}

// NewTotals returns the only way to add to c, which must be empty. combine must
// agree with its Options.Combine, which still serves to merge spills.
func NewTotals[V any](c *Collector, combine func(a, b V) V, encode func(dst []byte, v V) []byte) *Totals[V] {
	var buf []byte
	t := &Totals[V]{collector: c, table: newTable(c.opts.BufferBytes, combine, func(v *V) []byte {
		buf = encode(buf[:0], *v)
		return buf
	})}
	c.buffer, c.add = &t.table, nil
	return t
}

// Add is as for a Collector.
func (t *Totals[V]) Add(key []byte, value V) error {
	c := t.collector
	c.held++
	if t.table.put(key, value) {
		c.spill()
	}
	return c.err
}

package mapout

import "encoding/binary"

// A cell holds a short byte string itself, or says where a long one lies in
// the table's heap. Its numbers are little-endian.
//
//	empty: all zeros
//	short: the bytes, padded with zeros (15)                  | length+1 (1)
//	long:  offset (4) | length (4) | hash or room (4) | 0 (3) | 0xFF (1)
//
// A long key keeps its hash, and a long value the room it has to grow in.
type cell [16]byte

const (
	maxShort = 15
	longTag  = 0xFF
)

// masks[n] has its first n bytes set.
var masks = func() (masks [maxShort + 1]cell) {
	for n := range masks {
		for i := range n {
			masks[n][i] = 0xFF
		}
	}
	return masks
}()

func (c *cell) empty() bool { return c[maxShort] == 0 }
func (c *cell) long() bool  { return c[maxShort] == longTag }

func (c *cell) words() (lo, hi uint64) {
	return binary.LittleEndian.Uint64(c[:]), binary.LittleEndian.Uint64(c[8:])
}

func (c *cell) setWords(lo, hi uint64) {
	binary.LittleEndian.PutUint64(c[:], lo)
	binary.LittleEndian.PutUint64(c[8:], hi)
}

// setShort stores b. Lengths are too random for the branch predictor, so where
// it can it loads a whole cell from b's capacity and masks off the excess.
func (c *cell) setShort(b []byte) {
	n := len(b) & maxShort
	if cap(b) < len(c) {
		*c = cell{maxShort: byte(n + 1)}
		copy(c[:], b)
		return
	}
	lo, hi := (*cell)(b[:len(c)]).words()
	keepLo, keepHi := masks[n].words()
	c.setWords(lo&keepLo, hi&keepHi|uint64(n+1)<<56)
}

func (c *cell) setLong(offset, length int, extra uint32) {
	c.setWords(uint64(offset)|uint64(length)<<32, uint64(extra)|longTag<<56)
}

func (c *cell) extra() uint32 { return binary.LittleEndian.Uint32(c[8:]) }

// bytes returns the string in a cell that is not empty.
func (c *cell) bytes(heap []byte) []byte {
	if c.long() {
		return heap[binary.LittleEndian.Uint32(c[:]):][:binary.LittleEndian.Uint32(c[4:])]
	}
	return c[:c[maxShort]-1]
}

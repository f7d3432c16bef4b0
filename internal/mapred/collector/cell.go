package collector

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

// masks[n] is the words of a cell whose first n bytes are set.
var masks = func() (masks [maxShort + 1][2]uint64) {
	for n := range masks {
		for i := range n {
			masks[n][i/8] |= 0xFF << (i % 8 * 8)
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

// setShort stores b, whose capacity must be that of a cell or more. Lengths are
// too random for the branch predictor, so it loads a whole cell and masks off
// the excess.
func (c *cell) setShort(b []byte) {
	mask := &masks[len(b)]
	c.setWords(
		binary.LittleEndian.Uint64(b[:8])&mask[0],
		binary.LittleEndian.Uint64(b[8:16])&mask[1]|uint64(len(b)+1)<<56,
	)
}

// widen returns a short b with the capacity that setShort needs, in c if need be.
func (c *cell) widen(b []byte) []byte {
	if cap(b) >= len(c) {
		return b
	}
	return append(c[:0], b...)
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

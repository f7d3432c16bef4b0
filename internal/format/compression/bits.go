package compression

import (
	"encoding/binary"
	"io"
	"slices"
)

// A bitReader reads the bits of a bzip2 stream, most significant first. The caller may rewind the field pos to any bit
// read since the last call of trim. Past the end of its source, the reader returns zeros and sets the field short.
type bitReader struct {
	src    io.Reader
	err    error
	window []byte
	pos    int // the offset of the next unread bit in the buffer window
	short  bool
}

// trim drops the fully read bytes from the front of the buffer r.window, and returns their number.
func (r *bitReader) trim() int {
	n := r.pos / 8
	r.window, r.pos = r.window[n:], r.pos%8
	return n
}

// have reports whether there are n more bits.
func (r *bitReader) have(n int) bool { return r.pos+n <= 8*len(r.window) || r.fill(n) }

func (r *bitReader) fill(n int) bool {
	const slack = 8 // peek loads 8 bytes, which may extend past the window's length
	for r.pos+n > 8*len(r.window) && r.err == nil {
		r.window = slices.Grow(r.window, bufferSize+slack)
		var got int
		got, r.err = r.src.Read(r.window[len(r.window):][:bufferSize])
		r.window = r.window[:len(r.window)+got]
	}
	return r.pos+n <= 8*len(r.window)
}

// peek returns the next n bits, for n from 1 to 56, without consuming them.
func (r *bitReader) peek(n int) int {
	if !r.have(n) {
		r.short = true
		return 0
	}
	return int(binary.BigEndian.Uint64(r.window[r.pos/8:r.pos/8+8]) << (r.pos % 8) >> (64 - n))
}

func (r *bitReader) read(n int) int {
	v := r.peek(n)
	if !r.short {
		r.pos += n
	}
	return v
}

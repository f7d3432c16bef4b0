// Package sortkey joins byte strings so that the results sort as tuples do.
//
// A field ends with 00 01, and each zero within it becomes 00 FF. So no field is
// a prefix of another, and inverting every bit reverses their order.
package sortkey

import (
	"bytes"
	"slices"
)

const (
	zero    = "\x00"
	escaped = "\x00\xFF"
	end     = "\x00\x01"
)

// Close makes a field of b[start:], in place.
func Close(b []byte, start int) []byte {
	if zeros := bytes.Count(b[start:], []byte(zero)); zeros > 0 {
		from := len(b)
		b = slices.Grow(b, zeros)[:from+zeros]
		for to := len(b); to > from; {
			if from--; b[from] == 0 {
				to--
				b[to] = escaped[1]
			}
			to--
			b[to] = b[from]
		}
	}
	return append(b, end...)
}

// Len returns the length of the field that starts b.
func Len(b []byte) int { return bytes.Index(b, []byte(end)) + len(end) }

// PrefixLen returns how many bytes of a field stand for a prefix of its contents.
func PrefixLen(prefix []byte) int { return len(prefix) + bytes.Count(prefix, []byte(zero)) }

// Open returns the bytes that a field was made of. It allocates only if there
// is a zero among them.
func Open(field []byte) []byte {
	field = field[:len(field)-len(end)]
	if bytes.IndexByte(field, 0) < 0 {
		return field
	}
	return bytes.ReplaceAll(field, []byte(escaped), []byte(zero))
}

// Invert flips every bit of b, and returns it.
func Invert(b []byte) []byte {
	for i := range b {
		b[i] = ^b[i]
	}
	return b
}

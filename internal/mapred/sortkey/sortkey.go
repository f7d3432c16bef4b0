// Package sortkey encodes byte strings as fields whose concatenations sort, under bytes.Compare, as tuples do.
//
// A field ends with the bytes 00 01, and each zero byte within it is escaped as 00 FF. No field is therefore a
// prefix of another, and inverting every bit of two fields reverses their order.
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

// Close encodes b[start:] as a field, in place: it escapes the zero bytes and appends the terminator.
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

// PrefixLen returns how many bytes prefix takes at the start of an encoded field, once its zero bytes are escaped.
func PrefixLen(prefix []byte) int { return len(prefix) + bytes.Count(prefix, []byte(zero)) }

// Open decodes a field that Close encoded. It allocates only if the contents include a zero byte.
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

package mr

import (
	"bytes"
	"sync"

	"github.com/tusk/tusk/internal/mapred/sortkey"
)

// A Pair is a key or a value of two parts. Pairs can nest.
type Pair[A, B any] struct {
	First  A
	Second B
}

// PairOf returns a codec that orders pairs by their first parts, then by their second parts. A pair prints as its
// two parts with a tab between them. Only equal pairs are in the same reduce group, even if the parts' codecs group
// differently.
func PairOf[A, B any](first Codec[A], second Codec[B]) Codec[Pair[A, B]] {
	return Codec[Pair[A, B]]{
		Append: func(dst []byte, p Pair[A, B]) []byte {
			return second.Append(first.appendField(dst, p.First), p.Second)
		},
		Decode: func(encoded []byte) Pair[A, B] {
			a, b := first.cutField(encoded)
			return Pair[A, B]{first.Decode(a), second.Decode(b)}
		},
		Format: func(dst []byte, p Pair[A, B]) []byte {
			return second.format(append(first.format(dst, p.First), '\t'), p.Second)
		},
		Hash: func(encoded []byte) int32 {
			a, b := first.cutField(encoded)
			return 163*first.hash(a) + second.hash(b)
		},
		measure: func(encoded []byte) int {
			a, b := first.cutField(encoded)
			return first.hadoopSize(a) + second.hadoopSize(b)
		},
		fixed: first.fixed && second.fixed, size: first.size + second.size,
	}
}

// SecondarySort is like PairOf, for keys that are partitioned and grouped by their first parts alone. A group's
// values then reach the reducer in the order of their keys' second parts.
func SecondarySort[A, B any](first Codec[A], second Codec[B]) Codec[Pair[A, B]] {
	c := PairOf(first, second)
	c.Hash = func(encoded []byte) int32 {
		a, _ := first.cutField(encoded)
		return first.hash(a)
	}
	c.group = func(encoded []byte) []byte { return encoded[:first.fieldLen(encoded)] }
	return c
}

// scratch holds buffers for Descending, which would otherwise allocate for each fixed-size value that it decodes.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Descending returns a codec with the opposite order, and the same hash and groups.
func Descending[T any](c Codec[T]) Codec[T] {
	restore := func(dst, encoded []byte) []byte {
		plain, _ := c.cutField(sortkey.Invert(append(dst, encoded...)))
		return plain
	}
	d := Codec[T]{
		Append: func(dst []byte, v T) []byte {
			start := len(dst)
			dst = c.appendField(dst, v)
			sortkey.Invert(dst[start:])
			return dst
		},
		Decode: func(encoded []byte) T { return c.Decode(restore(nil, encoded)) },
		Format: c.Format,
		Hash:   func(encoded []byte) int32 { return c.hash(restore(nil, encoded)) },
		fixed:  c.fixed, size: c.size,
	}
	if c.group != nil {
		d.group = func(encoded []byte) []byte {
			shared := c.group(restore(nil, encoded))
			if c.fixed {
				return encoded[:len(shared)]
			}
			return encoded[:sortkey.PrefixLen(shared)]
		}
	}
	if !c.fixed {
		d.measure = func(encoded []byte) int { return c.hadoopSize(restore(nil, encoded)) }
		return d
	}
	d.width = c.hadoopSize(make([]byte, c.size))
	// A fixed-size value does not refer to its encoding, so the buffer can be reused.
	d.Decode = func(encoded []byte) T {
		buf := scratch.Get().(*[]byte)
		defer scratch.Put(buf)
		*buf = restore((*buf)[:0], encoded)
		return c.Decode(*buf)
	}
	return d
}

// SortedBy returns a codec whose keys are ordered and grouped by the bytes that sortKey appends to dst. It is much
// faster than Stages.Compare. Keys are still hashed as by c, so if different keys can have the same sort key, set
// Hash or Stages.Partition to send them to the same reducer.
func SortedBy[T any](c Codec[T], sortKey func(dst []byte, v T) []byte) Codec[T] {
	inner := func(encoded []byte) []byte { return encoded[sortkey.Len(encoded):] }
	return Codec[T]{
		Append:  func(dst []byte, v T) []byte { return c.Append(sortkey.Close(sortKey(dst, v), len(dst)), v) },
		Decode:  func(encoded []byte) T { return c.Decode(inner(encoded)) },
		Format:  c.Format,
		Hash:    func(encoded []byte) int32 { return c.hash(inner(encoded)) },
		measure: func(encoded []byte) int { return c.hadoopSize(inner(encoded)) },
		group:   func(encoded []byte) []byte { return encoded[:sortkey.Len(encoded)] },
	}
}

// appendField appends the encoding of v in a self-delimiting form, so that another encoding can follow it.
func (c *Codec[T]) appendField(dst []byte, v T) []byte {
	if c.fixed {
		return c.Append(dst, v)
	}
	return sortkey.Close(c.Append(dst, v), len(dst))
}

func (c *Codec[T]) fieldLen(b []byte) int {
	if c.fixed {
		return c.size
	}
	return sortkey.Len(b)
}

// cutField is the inverse of appendField.
func (c *Codec[T]) cutField(b []byte) (encoded, rest []byte) {
	n := c.fieldLen(b)
	if c.fixed {
		return b[:n], b[n:]
	}
	return sortkey.Open(b[:n]), b[n:]
}

// sameGroup returns the function for spill.Groups.Same, or nil if only equal keys are in the same group.
func (c *Codec[T]) sameGroup() func(first, key []byte) bool {
	if c.group == nil {
		return nil
	}
	return func(first, key []byte) bool { return bytes.HasPrefix(key, c.group(first)) }
}

package mr

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
)

// A Codec says how keys or values of one type travel and print.
type Codec[T any] struct {
	// Append appends the encoding of v to dst. Keys are ordered and grouped by
	// their encodings, as bytes.Compare sees them.
	Append func(dst []byte, v T) []byte
	// Decode is the inverse of Append. Its result may borrow from encoded.
	Decode func(encoded []byte) T
	// Format appends v as it appears in text output.
	Format func(dst []byte, v T) []byte
	// Hash spreads keys over the reducers. The default is the hash of Hadoop's
	// Text, taken over the encoding.
	Hash func(encoded []byte) int32

	// view, if set, returns the encoding without copying it.
	view func(v T) []byte
	// width is the size of the matching Hadoop type, or 0 if that is Text.
	width int
}

// The codecs of Hadoop's common types, whose order and hash they share.
var (
	// Bytes is Hadoop's Text. The bytes need not be UTF-8.
	Bytes = Codec[[]byte]{
		Append: appendText[[]byte],
		Decode: slices.Clip[[]byte],
		Format: appendText[[]byte],
		view:   func(b []byte) []byte { return b },
	}
	// String is Hadoop's Text. Unlike Bytes, it allocates for each one decoded.
	String = Codec[string]{
		Append: appendText[string],
		Decode: func(b []byte) string { return string(b) },
		Format: appendText[string],
	}
	// Int is Hadoop's IntWritable, with the full range of an int.
	Int = Codec[int]{
		Append: func(dst []byte, v int) []byte { return appendInt(dst, int64(v)) },
		Decode: func(b []byte) int { return int(decodeInt(b)) },
		Format: func(dst []byte, v int) []byte { return strconv.AppendInt(dst, int64(v), 10) },
		Hash:   hashInt,
		width:  4,
	}
	// Int64 is Hadoop's LongWritable.
	Int64 = Codec[int64]{
		Append: appendInt,
		Decode: decodeInt,
		Format: func(dst []byte, v int64) []byte { return strconv.AppendInt(dst, v, 10) },
		Hash:   hashInt,
		width:  8,
	}
)

func appendText[T string | []byte](dst []byte, v T) []byte { return append(dst, v...) }

// Flipping the sign bit puts negative numbers first.
func appendInt(dst []byte, v int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(v)^1<<63)
}

func decodeInt(b []byte) int64 { return int64(binary.BigEndian.Uint64(b) ^ 1<<63) }

// hashInt is the low half alone: unlike Java's Long, Hadoop does not fold.
func hashInt(b []byte) int32 { return int32(decodeInt(b)) }

// hashText takes bytes as signed, as Java does.
func hashText(b []byte) int32 {
	hash := int32(1)
	for _, c := range b {
		hash = 31*hash + int32(int8(c))
	}
	return hash
}

// partition is Hadoop's HashPartitioner.
func (c *Codec[T]) partition(encoded []byte, reducers int) int {
	hash := hashText
	if c.Hash != nil {
		hash = c.Hash
	}
	return int(uint32(hash(encoded)&0x7FFFFFFF) % uint32(reducers))
}

// hadoopSize returns the bytes that Hadoop would write for an encoded value.
func (c *Codec[T]) hadoopSize(encoded []byte) int {
	switch n := len(encoded); {
	case c.width > 0:
		return c.width
	case n < 128:
		return 1 + n
	default:
		return 1 + (bits.Len(uint(n))+7)/8 + n
	}
}

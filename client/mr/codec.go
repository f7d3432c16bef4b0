package mr

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/tusk/tusk/internal/format/seqfile"
)

// A Codec says how keys or values of one type travel and print. For a type of
// your own, fill in a new one. In a copy of another, change only Format and Hash.
type Codec[T any] struct {
	// Append appends the encoding of v to dst. Keys are ordered and grouped by
	// their encodings, as bytes.Compare sees them.
	Append func(dst []byte, v T) []byte
	// Decode is the inverse of Append. Its result may borrow from encoded.
	Decode func(encoded []byte) T
	// Format appends v as it appears in text output. The default is fmt.Append.
	Format func(dst []byte, v T) []byte
	// Hash spreads keys over the reducers. The default is the hash of Hadoop's
	// Text, taken over the encoding.
	Hash func(encoded []byte) int32

	// view, if set, returns the encoding without copying it.
	view func(v T) []byte
	// group, if set, returns the part of an encoding that a group shares.
	group func(encoded []byte) []byte

	// class is the matching Hadoop type, if there is one.
	class seqfile.Class
	// If fixed is set, every encoding takes size bytes, and width in Hadoop.
	fixed       bool
	size, width int
	// measure, if set, returns the size in Hadoop of a codec made of others.
	measure func(encoded []byte) int
}

// Nothing is the type of a key or a value that is not there.
type Nothing = struct{}

// The codecs of Hadoop's common types, whose order, hash and text they share.
//
//nolint:revive // the types are for the documentation
var (
	// Bytes is Hadoop's Text. The bytes need not be UTF-8.
	Bytes Codec[[]byte] = textCodec
	// Binary is Hadoop's BytesWritable, which prints in hex.
	Binary Codec[[]byte] = binaryCodec
	// String is Hadoop's Text. Unlike Bytes, it allocates for each one decoded.
	String Codec[string] = stringCodec
	// Int is Hadoop's IntWritable. It has the full range of an int, except in a
	// SequenceFile.
	Int Codec[int] = intCodec
	// Int64 is Hadoop's LongWritable.
	Int64 Codec[int64] = int64Codec
	// Float64 is Hadoop's DoubleWritable: -0 is before 0, NaN is last, and ten
	// million prints as 1.0E7.
	Float64 Codec[float64] = float64Codec
	// None is Hadoop's NullWritable. Text output drops it, with its separator.
	None Codec[Nothing] = noneCodec
)

// These stand apart so that the package's documentation shows no code.
var (
	textCodec   = bytesCodec(seqfile.Text, appendText[[]byte])
	binaryCodec = bytesCodec(seqfile.Bytes, seqfile.AppendHex)
	stringCodec = Codec[string]{
		Append: appendText[string],
		Decode: func(b []byte) string { return string(b) },
		Format: appendText[string],
		Hash:   hashText,
		class:  seqfile.Text,
	}
	intCodec = Codec[int]{
		Append: func(dst []byte, v int) []byte { return appendInt(dst, int64(v)) },
		Decode: func(b []byte) int { return int(decodeInt(b)) },
		Format: func(dst []byte, v int) []byte { return strconv.AppendInt(dst, int64(v), 10) },
		Hash:   hashInt,
		class:  seqfile.Int, fixed: true, size: 8, width: 4,
	}
	int64Codec = Codec[int64]{
		Append: appendInt,
		Decode: decodeInt,
		Format: func(dst []byte, v int64) []byte { return strconv.AppendInt(dst, v, 10) },
		Hash:   hashInt,
		class:  seqfile.Long, fixed: true, size: 8, width: 8,
	}
	float64Codec = Codec[float64]{
		Append: appendFloat,
		Decode: decodeFloat,
		Format: func(dst []byte, v float64) []byte { return seqfile.AppendFloat(dst, v, 64) },
		Hash:   func(b []byte) int32 { return int32(math.Float64bits(decodeFloat(b))) },
		class:  seqfile.Double, fixed: true, size: 8, width: 8,
	}
	noneCodec = Codec[Nothing]{
		Append: func(dst []byte, _ Nothing) []byte { return dst },
		Decode: func([]byte) Nothing { return Nothing{} },
		Format: func(dst []byte, _ Nothing) []byte { return dst },
		Hash:   func([]byte) int32 { return 0 },
		class:  seqfile.Null, fixed: true,
	}
)

// JSON returns a codec for any type that package json can carry. It is the
// shortest way to use a type of your own, and the slowest. It panics on a value
// that has no JSON, such as NaN.
func JSON[T any]() Codec[T] {
	encode := func(dst []byte, v T) []byte {
		text, err := json.Marshal(v)
		if err != nil {
			panic(fmt.Sprint("mr: ", err))
		}
		return append(dst, text...)
	}
	decode := func(text []byte) (v T) {
		if err := json.Unmarshal(text, &v); err != nil {
			panic(fmt.Sprint("mr: ", err))
		}
		return v
	}
	return Codec[T]{Append: encode, Decode: decode, Format: encode}
}

func bytesCodec(class seqfile.Class, format func(dst, v []byte) []byte) Codec[[]byte] {
	return Codec[[]byte]{
		Append: appendText[[]byte],
		Decode: slices.Clip[[]byte],
		Format: format,
		Hash:   hashText,
		view:   func(b []byte) []byte { return b },
		class:  class,
	}
}

func appendText[T string | []byte](dst []byte, v T) []byte { return append(dst, v...) }

const signBit = 1 << 63

// Flipping the sign bit puts negative numbers first.
func appendInt(dst []byte, v int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(v)^signBit)
}

func decodeInt(b []byte) int64 { return int64(binary.BigEndian.Uint64(b) ^ signBit) }

// The bits of a negative float fall as it rises, so all of them are flipped.
func appendFloat(dst []byte, v float64) []byte {
	const javaNaN = 0x7FF8 << 48
	u := math.Float64bits(v)
	switch {
	case math.IsNaN(v):
		u = javaNaN | signBit
	case u&signBit != 0:
		u = ^u
	default:
		u |= signBit
	}
	return binary.BigEndian.AppendUint64(dst, u)
}

func decodeFloat(b []byte) float64 {
	u := binary.BigEndian.Uint64(b)
	if u&signBit == 0 {
		return math.Float64frombits(^u)
	}
	return math.Float64frombits(u &^ signBit)
}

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

func (c *Codec[T]) usable() bool { return c.Append != nil && c.Decode != nil }

func (c *Codec[T]) format(dst []byte, v T) []byte {
	if c.Format == nil {
		return fmt.Append(dst, v)
	}
	return c.Format(dst, v)
}

func (c *Codec[T]) hash(encoded []byte) int32 {
	if c.Hash == nil {
		return hashText(encoded)
	}
	return c.Hash(encoded)
}

// partition is Hadoop's HashPartitioner.
func (c *Codec[T]) partition(encoded []byte, reducers int) int {
	return int(uint32(c.hash(encoded)&0x7FFFFFFF) % uint32(reducers))
}

// hadoopSize returns the bytes that Hadoop would write for an encoded value.
func (c *Codec[T]) hadoopSize(encoded []byte) int {
	if c.measure != nil {
		return c.measure(encoded)
	}
	return c.plainSize(encoded)
}

// plainSize is hadoopSize for a codec with no measure, and can be inlined.
func (c *Codec[T]) plainSize(encoded []byte) int {
	switch n := len(encoded); {
	case c.fixed:
		return c.width
	case n < 128:
		return 1 + n
	default:
		return 1 + (bits.Len(uint(n))+7)/8 + n
	}
}

// Package checksum computes the CRCs that protect a block's bytes.
//
// Data is divided into chunks of ChunkSize bytes, of which only the last may be short. The data's "sums" are
// one big-endian CRC for each chunk, in the same encoding on the wire and on disk.
package checksum

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

const (
	// ChunkSize is the number of bytes that one CRC covers.
	ChunkSize = 512
	// Size is the length of one encoded CRC.
	Size = 4
)

// A Type is a CRC algorithm. The numeric values are Hadoop's, and are stored in replica headers.
type Type uint8

// The kinds of CRC. Tusk writes CRC32C; Hadoop's clients may choose either.
const (
	CRC32  Type = 1
	CRC32C Type = 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Valid reports whether t is a known algorithm. Update, Append and Verify require a valid Type.
func (t Type) Valid() bool { return t == CRC32 || t == CRC32C }

// String returns Hadoop's name for t.
func (t Type) String() string {
	switch t {
	case CRC32:
		return "CRC32"
	case CRC32C:
		return "CRC32C"
	}
	return fmt.Sprintf("checksum type %d", uint8(t))
}

// Update returns the CRC of data appended to bytes whose CRC is crc. The CRC of
// no bytes is zero.
func (t Type) Update(crc uint32, data []byte) uint32 {
	if t == CRC32 {
		return crc32.Update(crc, crc32.IEEETable, data)
	}
	return crc32.Update(crc, castagnoli, data)
}

// Append appends the CRC of each chunk of data to sums.
func (t Type) Append(sums, data []byte) []byte {
	for len(data) > 0 {
		n := min(len(data), ChunkSize)
		sums = binary.BigEndian.AppendUint32(sums, t.Update(0, data[:n]))
		data = data[n:]
	}
	return sums
}

// Verify compares data with its sums. It returns the offset of the first chunk that does not match, or
// len(data) if all chunks match.
func (t Type) Verify(sums, data []byte) int {
	for at := 0; at < len(data); at += ChunkSize {
		chunk := data[at:min(at+ChunkSize, len(data))]
		if len(sums) < Size || binary.BigEndian.Uint32(sums) != t.Update(0, chunk) {
			return at
		}
		sums = sums[Size:]
	}
	return len(data)
}

// SumsLen returns the encoded length of the sums for n bytes of data.
func SumsLen[N int | int64](n N) N { return (n + ChunkSize - 1) / ChunkSize * Size }

// Floor rounds n down to a chunk boundary.
func Floor[N int | int64](n N) N { return n - n%ChunkSize }

// Ceil rounds n up to a chunk boundary.
func Ceil[N int | int64](n N) N { return Floor(n + ChunkSize - 1) }

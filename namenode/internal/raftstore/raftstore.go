// Package raftstore stores Raft's durable state: the log, the current term and vote, and snapshots.
// It wraps hashicorp/raft's own stores, which do not detect most corruption.
//
// No corrupt data is handed to Raft. Each log entry, the term and vote, and each snapshot's
// metadata carry a CRC32C, and the log's bbolt pages are checked when it is opened.
package raftstore

import (
	"encoding/binary"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sum returns the checksum of data and numbers, as it is stored.
func sum(data []byte, numbers ...uint64) []byte {
	buf := make([]byte, 0, 8*len(numbers))
	for _, n := range numbers {
		buf = binary.BigEndian.AppendUint64(buf, n)
	}
	return binary.BigEndian.AppendUint32(buf[:0], crc32.Update(crc32.Checksum(buf, castagnoli), castagnoli, data))
}

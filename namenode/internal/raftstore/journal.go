// Package raftstore keeps what Raft must not forget: its log, its votes and its
// snapshots. Raft's own stores take their files on trust, so this wraps them.
//
// Nothing damaged is handed out. Each entry, the votes, and the description of
// each snapshot carry a CRC32C, and the log's pages are checked when it is opened.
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

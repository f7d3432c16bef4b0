package fsm

import "github.com/tusk/tusk/internal/base/errcode"

// These limits decide whether a logged command is rejected, so changing one would change the result
// of replaying an old log.
const (
	// MaxBlocks is the most blocks that a file may have, as in HDFS. It bounds the work of truncate,
	// concat and a change of replication.
	MaxBlocks = 10_000

	maxReplication = 512
	chunkSize      = 512 // the bytes of a block that one checksum covers
	maxBlockSize   = 1 << 40
	maxLabel       = 255 // the most bytes in the name of a user, group, lease holder or node

	maxRecordKey   = 1024
	maxRecordBytes = 256 << 10 // the most bytes of jobtracker records in one command
	maxRecords     = 10_000    // the most jobtracker records in one command
	maxTaskEntries = 1000

	// pageSize is the number of entries, blocks or records that one read returns.
	pageSize = 1000
)

// CheckReplicationAndBlockSize fails unless a file may have this replication and block size.
func CheckReplicationAndBlockSize(replication int, blockSize int64) error {
	switch {
	case replication < 1:
		return errcode.Invalid.Errorf("a replication of %d is too low; the least is 1", replication)
	case replication > maxReplication:
		return errcode.Limit.Errorf("a replication of %d is too high; the limit is %d", replication, maxReplication)
	case blockSize < chunkSize || blockSize%chunkSize != 0:
		return errcode.Invalid.Errorf("a block size of %d bytes is not a positive multiple of %d", blockSize, chunkSize)
	case blockSize > maxBlockSize:
		return errcode.Limit.Errorf("a block size of %d bytes is too large; the limit is 1 TiB", blockSize)
	}
	return nil
}

// CheckLabel fails if s is empty or too long to be stored as a name. what says what s names, for
// the error message.
func CheckLabel(what, s string) error {
	switch {
	case s == "":
		return errcode.Invalid.Errorf("the %s is empty", what)
	case len(s) > maxLabel:
		return errcode.Limit.Errorf("the %s is %d bytes long, and the limit is %d", what, len(s), maxLabel)
	}
	return nil
}

func checkMode(mode uint32) error {
	if mode&^(sticky|0o777) != 0 {
		return errcode.Invalid.Errorf("mode %#o has bits beyond the permissions and the sticky bit", mode)
	}
	return nil
}

func checkBlockCount(n int32) error {
	if n > MaxBlocks {
		return errcode.Limit.Errorf("a file may have at most %d blocks; write it with a larger block size", MaxBlocks)
	}
	return nil
}

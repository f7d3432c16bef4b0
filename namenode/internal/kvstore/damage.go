package kvstore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"runtime/debug"

	"github.com/tusk/tusk/internal/base/errcode"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, row []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, row)
}

func checkRow(key, value []byte) error {
	n := len(value) - crc32.Size
	if n < 0 || checksum(key, value[:n]) != binary.BigEndian.Uint32(value[n:]) {
		return fmt.Errorf("row %.40x fails its checksum", key)
	}
	return nil
}

// weight returns a sound value's share of the file's digest. That is the sum of the
// shares, and tells of a row that is lost, or sound but stale.
func weight(value []byte) uint64 {
	return 1<<32 | uint64(binary.BigEndian.Uint32(value[len(value)-crc32.Size:]))
}

func checkDigest(found, recorded uint64) error {
	if found != recorded {
		return fmt.Errorf("its rows add up to %x, and should to %x", found, recorded)
	}
	return nil
}

func mustBeSound(key, value []byte) []byte {
	must(checkRow(key, value))
	return value
}

// suspect is deferred around calls of bbolt, which panics on a damaged page or
// follows it outside the file. It turns both into an abort.
func suspect(panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	switch p := recover().(type) {
	case nil:
	case abort:
		panic(p)
	default:
		panic(abort{fmt.Errorf("a page cannot be read (%v)", p)})
	}
}

// guarded runs fn, which uses the file at path, and reports damage that it meets.
func guarded(path string, fn func() error) (err error) {
	defer func() {
		if p, ok := recover().(abort); ok {
			err = damaged(path, p.cause)
		}
	}()
	defer suspect(debug.SetPanicOnFault(true))
	return fn()
}

func damaged(path string, cause error) error {
	return errcode.Corrupt.Errorf("%s is damaged: %v; move it away, and the namenode rebuilds it from its snapshot and log", path, cause)
}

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

// digestTerm returns what a valid value adds to the file's digest: a count of one, and the value's
// checksum. The digest is the sum over all rows, so it reveals a row that is missing, or that is
// stale although its checksum is valid.
func digestTerm(value []byte) uint64 {
	return 1<<32 | uint64(binary.BigEndian.Uint32(value[len(value)-crc32.Size:]))
}

func checkDigest(found, recorded uint64) error {
	if found != recorded {
		return fmt.Errorf("its rows add up to %x, and should to %x", found, recorded)
	}
	return nil
}

func mustBeValid(key, value []byte) []byte {
	must(checkRow(key, value))
	return value
}

// abortOnPanic is deferred around calls into bbolt, which panics on a corrupt page, or causes a
// memory fault when the page points outside the file. It turns both into a panic of type abort,
// which ends the transaction, and restores the goroutine's SetPanicOnFault setting to panicOnFault.
func abortOnPanic(panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	switch p := recover().(type) {
	case nil:
	case abort:
		panic(p)
	default:
		panic(abort{fmt.Errorf("a page cannot be read (%v)", p)})
	}
}

// guarded runs fn, which uses the bbolt file at path. If fn panics or causes a memory fault, as
// bbolt and this package's checks do on a corrupt file, guarded recovers and returns an error of
// kind Corrupt.
func guarded(path string, fn func() error) (err error) {
	defer func() {
		if p, ok := recover().(abort); ok {
			err = corruptionError(path, p.cause)
		}
	}()
	defer abortOnPanic(debug.SetPanicOnFault(true))
	return fn()
}

func corruptionError(path string, cause error) error {
	return errcode.Corrupt.Errorf("%s is damaged: %v; move it away, and the namenode rebuilds it from its snapshot "+
		"and log", path, cause)
}

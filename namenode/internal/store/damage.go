package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/tusk/tusk/internal/fault"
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

// seek is c.Seek, which a damaged key can lead astray. A search ends beside the key
// that misled it, so if the wanted one is not there, both neighbours are checked.
func seek(c *bbolt.Cursor, wanted []byte) (key, value []byte) {
	defer suspect(debug.SetPanicOnFault(true))
	if key, value = c.Seek(wanted); bytes.Equal(key, wanted) {
		return key, mustBeSound(key, value)
	}
	var before, itsValue []byte
	if key == nil {
		before, itsValue = c.Last()
	} else {
		mustBeSound(key, value)
		if before, itsValue = c.Prev(); before != nil {
			c.Next()
		}
	}
	if before != nil {
		mustBeSound(before, itsValue)
	}
	if bytes.Compare(before, wanted) >= 0 || key != nil && bytes.Compare(key, wanted) < 0 {
		must(fmt.Errorf("the rows around %.40x are out of order", wanted))
	}
	return key, value
}

// next is c.Next, checked.
func next(c *bbolt.Cursor, last []byte) (key, value []byte) {
	defer suspect(debug.SetPanicOnFault(true))
	if key, value = c.Next(); key != nil && bytes.Compare(key, last) <= 0 {
		must(fmt.Errorf("the rows after %.40x are out of order", last))
	} else if key != nil {
		mustBeSound(key, value)
	}
	return key, value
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
	return fault.Corrupt.Errorf("%s is damaged: %v; move it away, and the namenode rebuilds it from its snapshot and log", path, cause)
}

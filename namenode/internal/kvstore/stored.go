package kvstore

import (
	"bytes"
	"fmt"
	"iter"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/tusk/tusk/namenode/internal/boltcheck"
)

// stored reads the rows that are in the file, within one bbolt transaction. Its methods abort the
// transaction if they find corruption.
type stored struct {
	view  *bbolt.Tx
	pages boltcheck.Tree
}

// get returns the value at key, or nil.
func (s stored) get(key []byte) []byte {
	defer abortOnPanic(debug.SetPanicOnFault(true))
	at, next, err := s.pages.Find(key)
	must(err)
	switch order := bytes.Compare(at.Key, key); {
	case order == 0:
		return mustBeValid(key, at.Value)
	case order < 0 && bytes.Compare(key, next.Key) < 0:
		mustBeValid(at.Key, at.Value)
		mustBeValid(next.Key, next.Value)
		return nil
	}
	// The key is not in the leaf page that Find reached, and one of the rows on either side of it
	// is in another page. Use a cursor to verify the checksums of both rows.
	if found, value := seek(s.cursor(), key); bytes.Equal(found, key) {
		return value
	}
	return nil
}

// scan yields the rows whose keys have a prefix, from start on.
func (s stored) scan(prefix, start []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		c := s.cursor()
		key, value := seek(c, start)
		for bytes.HasPrefix(key, prefix) && yield(key, value) {
			key, value = next(c, key)
		}
		s.mustHideNone(start, key)
	}
}

func (s stored) cursor() *bbolt.Cursor {
	defer abortOnPanic(debug.SetPanicOnFault(true))
	return s.view.Bucket(rowsBucket).Cursor()
}

// mustHideNone aborts the transaction, by a panic, if a bbolt page between the two keys has a
// corrupt element count, which would hide rows from a scan.
func (s stored) mustHideNone(first, last []byte) {
	defer abortOnPanic(debug.SetPanicOnFault(true))
	must(s.pages.CheckRange(first, last))
}

// seek is c.Seek with checks. A corrupt key can send the binary search the wrong way, but the
// search then ends next to that key. So if the wanted key is not found, seek verifies the checksums
// of both neighbours.
func seek(c *bbolt.Cursor, wanted []byte) (key, value []byte) {
	defer abortOnPanic(debug.SetPanicOnFault(true))
	if key, value = c.Seek(wanted); bytes.Equal(key, wanted) {
		return key, mustBeValid(key, value)
	}
	var before, itsValue []byte
	if key == nil {
		before, itsValue = c.Last()
	} else {
		mustBeValid(key, value)
		if before, itsValue = c.Prev(); before != nil {
			c.Next()
		}
	}
	if before != nil {
		mustBeValid(before, itsValue)
	}
	if bytes.Compare(before, wanted) >= 0 || key != nil && bytes.Compare(key, wanted) < 0 {
		must(fmt.Errorf("the rows around %.40x are out of order", wanted))
	}
	return key, value
}

// next is c.Next, and also detects a corrupt file: it aborts the transaction if the row fails its checksum, or if its
// key does not follow last.
func next(c *bbolt.Cursor, last []byte) (key, value []byte) {
	defer abortOnPanic(debug.SetPanicOnFault(true))
	if key, value = c.Next(); key != nil && bytes.Compare(key, last) <= 0 {
		must(fmt.Errorf("the rows after %.40x are out of order", last))
	} else if key != nil {
		mustBeValid(key, value)
	}
	return key, value
}

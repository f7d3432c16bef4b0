package store

import (
	"bytes"
	"fmt"
	"iter"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/tusk/tusk/namenode/internal/boltfile"
)

// stored is the rows that the file has, in one view. Damage ends the transaction.
type stored struct {
	*bbolt.Bucket

	// Each is made when it is first needed.
	cursor *bbolt.Cursor
	pages  *boltfile.Tree
}

// get returns the value at key, or nil.
func (s *stored) get(key []byte) []byte {
	if s.cursor == nil {
		s.cursor = s.Cursor()
	}
	if found, value := seek(s.cursor, key); bytes.Equal(found, key) {
		return value
	}
	s.mustHideNone(key, key)
	return nil
}

// scan yields the rows whose keys have a prefix, from start on.
func (s *stored) scan(prefix, start []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		c := s.Cursor()
		key, value := seek(c, start)
		for bytes.HasPrefix(key, prefix) && yield(key, value) {
			key, value = next(c, key)
		}
		s.mustHideNone(start, key)
	}
}

func (s *stored) mustHideNone(first, last []byte) {
	defer suspect(debug.SetPanicOnFault(true))
	if s.pages == nil {
		s.pages = new(boltfile.TreeOf(s.Tx(), rowsBucket))
	}
	must(s.pages.CheckRange(first, last))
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

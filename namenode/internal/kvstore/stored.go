package kvstore

import (
	"bytes"
	"fmt"
	"iter"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/tusk/tusk/namenode/internal/boltcheck"
)

// stored is the rows that the file has, in one view. Damage ends the transaction.
type stored struct {
	view  *bbolt.Tx
	pages boltcheck.Tree
}

// get returns the value at key, or nil.
func (s stored) get(key []byte) []byte {
	defer suspect(debug.SetPanicOnFault(true))
	at, next, err := s.pages.Find(key)
	must(err)
	switch order := bytes.Compare(at.Key, key); {
	case order == 0:
		return mustBeSound(key, at.Value)
	case order < 0 && bytes.Compare(key, next.Key) < 0:
		mustBeSound(at.Key, at.Value)
		mustBeSound(next.Key, next.Value)
		return nil
	}
	// One of its neighbours is on another page.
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
	defer suspect(debug.SetPanicOnFault(true))
	return s.view.Bucket(rowsBucket).Cursor()
}

func (s stored) mustHideNone(first, last []byte) {
	defer suspect(debug.SetPanicOnFault(true))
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

package kvstore

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"

	"github.com/tusk/tusk/namenode/internal/feature"
)

// A pair is a key and its stored value. In a layer, a nil value is a deletion.
type pair struct{ key, value []byte }

// pairOverhead is roughly what a pair costs a layer beyond its bytes.
const pairOverhead = 96

// A layer holds changes that the file lacks. Once an update has published one it
// never changes, so views read it without a lock.
type layer struct {
	pairs *btree.BTreeG[*pair]
	size  int // of all that was ever set, in bytes
	// format, if set, is the feature level that the changes have raised the rows to.
	format feature.Level
}

func newLayer() *layer {
	less := func(a, b *pair) bool { return bytes.Compare(a.key, b.key) < 0 }
	// Small nodes keep down what each update has to copy.
	return &layer{pairs: btree.NewBTreeGOptions(less, btree.Options{Degree: 12, NoLocks: true})}
}

// fork returns a layer that can be changed. The two share nodes until it is.
func (l *layer) fork() *layer { return &layer{l.pairs.Copy(), l.size, l.format} }

// set returns the pair that p replaces, or nil.
func (l *layer) set(p *pair) *pair {
	l.size += len(p.key) + len(p.value) + pairOverhead
	old, _ := l.pairs.Set(p)
	return old
}

// over yields the pairs of below as l changes them. Both run from start, through
// the keys that have a prefix.
func (l *layer) over(below iter.Seq2[[]byte, []byte], prefix, start []byte) iter.Seq2[[]byte, []byte] {
	if l.size == 0 {
		return below
	}
	return func(yield func(key, value []byte) bool) {
		changes := l.pairs.Iter()
		within := func(found bool) bool { return found && bytes.HasPrefix(changes.Item().key, prefix) }
		more := within(changes.Seek(&pair{key: start}))
		take := func() bool {
			p := changes.Item()
			more = within(changes.Next())
			return p.value == nil || yield(p.key, p.value)
		}
		for key, value := range below {
			replaced := false
			for more && bytes.Compare(changes.Item().key, key) <= 0 {
				replaced = bytes.Equal(changes.Item().key, key)
				if !take() {
					return
				}
			}
			if !replaced && !yield(key, value) {
				return
			}
		}
		for more {
			if !take() {
				return
			}
		}
	}
}

package kvstore

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"

	"github.com/tusk/tusk/namenode/internal/feature"
)

// A pair is a key and its stored value. In a layer, a nil value is a deletion.
type pair struct{ key, value []byte }

// pairOverhead is roughly the memory, in bytes, that one key-value pair takes in a layer beyond the
// key and the value themselves.
const pairOverhead = 96

// A layer holds, in memory, changes that are not yet in the file, like the memtable of an LSM tree.
// A layer never changes once an update has published it, so views read it without a lock.
type layer struct {
	pairs *btree.BTreeG[*pair]
	size  int // the layer's memory in bytes, counting pairs that were later replaced
	// format, if set, is the feature level that the changes have raised the rows to.
	format feature.Level
}

func newLayer() *layer {
	less := func(a, b *pair) bool { return bytes.Compare(a.key, b.key) < 0 }
	// Small B-tree nodes reduce how much each copy-on-write update has to copy.
	return &layer{pairs: btree.NewBTreeGOptions(less, btree.Options{Degree: 12, NoLocks: true})}
}

// clone returns a copy of l that can be changed. The two share their B-tree nodes, copy-on-write.
func (l *layer) clone() *layer { return &layer{l.pairs.Copy(), l.size, l.format} }

// set adds p to the layer, and returns the pair that p replaces, or nil.
func (l *layer) set(p *pair) *pair {
	l.size += len(p.key) + len(p.value) + pairOverhead
	old, _ := l.pairs.Set(p)
	return old
}

// over merges l's changes into below, a sorted sequence of older rows. Both below and the result
// begin at start, and cover only the keys that have the given prefix.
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

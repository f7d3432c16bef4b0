package boltcheck

import (
	"bytes"
	"cmp"
	"fmt"
	"unsafe"

	"go.etcd.io/bbolt"
)

// maxDepth exceeds the depth of any real tree, and stops a walk through pages that form a cycle.
const maxDepth = 32

// A Tree gives direct access to the pages of a bucket, as one transaction sees them, in order to
// check their element counts. A count that corruption has lowered hides rows from bbolt, while the
// remaining rows still pass their checksums.
//
// Like bbolt's own methods, Tree's may panic or fault on other kinds of corruption.
type Tree struct {
	file     []byte
	pageSize uint64
	root     page
}

// TreeOf returns the tree of a bucket. It lasts until the transaction commits or ends.
func TreeOf(tx *bbolt.Tx, bucket []byte) (Tree, error) {
	info := tx.DB().Info()
	mapped := *(**byte)(unsafe.Pointer(&info.Data)) // the address is in bbolt's mmap, not in Go's heap
	t := Tree{file: unsafe.Slice(mapped, tx.Size()), pageSize: uint64(info.PageSize)}
	t.root = t.page(uint64(tx.Cursor().Bucket().Root()))
	header, _, err := t.Find(bucket)
	if err != nil || !bytes.Equal(header.Key, bucket) {
		return t, cmp.Or(err, fmt.Errorf("it has no bucket %q", bucket))
	}
	if t.root = header.Value[bucketHeader:]; len(t.root) == 0 {
		t.root = t.page(native.Uint64(header.Value))
	}
	return t, nil
}

func (t Tree) page(id uint64) page { return t.file[id*t.pageSize:] }

// A Row is a key and its value, which are not copied.
type Row struct{ Key, Value []byte }

// Find looks for key as a cursor would, but allocates nothing and checks the element count of each
// page on the way. In the leaf that it reaches, at is the last row whose key is not greater than
// key (or else the first row), and next is the row after at. Either is zero if the leaf has no such
// row.
func (t Tree) Find(key []byte) (at, next Row, err error) {
	p := t.root
	for depth := 0; ; depth++ {
		if !p.countFits() || depth > maxDepth {
			return at, next, p.miscounted()
		}
		i := p.find(key)
		if !p.isBranch() {
			return p.row(i), p.row(i + 1), nil
		}
		p = t.page(p.child(i))
	}
}

// CheckRange checks the element count of each page that could hold a key from first to last. If
// last is nil, the range has no end.
func (t Tree) CheckRange(first, last []byte) error { return t.check(t.root, first, last, 0, 0) }

// CheckAround checks the element counts of the pages on the way to key, and of their siblings,
// because bbolt may merge a page with a sibling when key is deleted.
func (t Tree) CheckAround(key []byte) error { return t.check(t.root, key, key, 1, 0) }

func (t Tree) check(p page, first, last []byte, beside, depth int) error {
	if !p.countFits() || depth > maxDepth {
		return p.miscounted()
	}
	if !p.isBranch() {
		return nil
	}
	from, to := p.find(first), p.count()-1
	if bytes.Equal(first, last) {
		to = from
	} else if last != nil {
		to = p.find(last)
	}
	for i := max(0, from-beside); i <= min(to+beside, p.count()-1); i++ {
		switch child := t.page(p.child(i)); {
		case from <= i && i <= to:
			if err := t.check(child, first, last, beside, depth+1); err != nil {
				return err
			}
		case !child.countFits():
			return child.miscounted()
		}
	}
	return nil
}

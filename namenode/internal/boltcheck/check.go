package boltcheck

import (
	"bytes"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
)

// Check verifies the structure of a bbolt file, which must have exactly the given buckets. Call it
// before opening the file: bbolt silently skips a corrupt meta page, losing the last transaction,
// and crashes the process on a corrupt tree.
func Check(file io.ReaderAt, buckets ...string) error {
	meta, err := readMeta(file, 0)
	if err != nil {
		return err
	}
	w := walk{file: file, pageSize: uint64(native.Uint32(meta[8:])), seen: map[uint64]bool{}}
	other, err := readMeta(file, int64(w.pageSize))
	if err != nil {
		return err
	}
	if native.Uint64(other[48:]) > native.Uint64(meta[48:]) {
		meta = other
	}
	w.pages = native.Uint64(meta[40:])
	if err := w.page(native.Uint64(meta[16:]), nil, nil); err != nil {
		return err
	}
	if !slices.Equal(w.buckets, buckets) {
		return fmt.Errorf("it has the buckets %.20q", w.buckets)
	}
	return nil
}

func readMeta(file io.ReaderAt, offset int64) ([]byte, error) {
	meta := make([]byte, metaSize)
	if _, err := file.ReadAt(meta, offset+pageHeader); err != nil {
		return nil, fmt.Errorf("read a meta page: %w", err)
	}
	h := fnv.New64a()
	_, _ = h.Write(meta[:metaSize-8]) // writing to a hash never fails
	if h.Sum64() != native.Uint64(meta[metaSize-8:]) {
		return nil, errors.New("a meta page fails its checksum")
	}
	return meta, nil
}

// A walk checks the B+ tree of a bbolt file, visiting each page once.
type walk struct {
	file            io.ReaderAt
	pageSize, pages uint64
	seen            map[uint64]bool
	buckets         []string
}

// page checks the subtree whose root is page id. Its keys must be at least low, and less than high
// unless high is nil.
func (w *walk) page(id uint64, low, high []byte) error {
	var data []byte
	for i, more := id, uint64(0); i <= id+more; i++ {
		if i < 2 || i >= w.pages || w.seen[i] {
			return fmt.Errorf("page %d is used twice, or does not exist", i)
		}
		w.seen[i], data = true, append(data, make([]byte, w.pageSize)...)
		if _, err := w.file.ReadAt(data[(i-id)*w.pageSize:], int64(i*w.pageSize)); err != nil {
			return fmt.Errorf("read page %d: %w", i, err)
		}
		more = uint64(native.Uint32(data[12:]))
	}
	elements, ok := parsePage(data)
	if !ok || native.Uint64(data) != id || !inOrder(elements, low, high) {
		return fmt.Errorf("page %d is out of shape", id)
	}
	for i, e := range elements {
		var err error
		switch {
		case e.bucket:
			err = w.bucket(e)
		case e.value == nil && i+1 < len(elements):
			err = w.page(e.child, e.key, elements[i+1].key)
		case e.value == nil:
			err = w.page(e.child, e.key, high)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) bucket(e element) error {
	w.buckets = append(w.buckets, string(e.key))
	if len(e.value) == bucketHeader {
		return w.page(native.Uint64(e.value), nil, nil)
	}
	if len(e.value) > bucketHeader && native.Uint64(e.value) == 0 {
		elements, ok := parsePage(e.value[bucketHeader:])
		nested := func(e element) bool { return e.bucket || e.value == nil }
		if ok && inOrder(elements, nil, nil) && !slices.ContainsFunc(elements, nested) {
			return nil
		}
	}
	return fmt.Errorf("bucket %.20q is out of shape", e.key)
}

// An element is one entry of a page. A branch element has a child and a nil value.
type element struct {
	key, value []byte
	child      uint64
	bucket     bool
}

func parsePage(p page) (elements []element, ok bool) {
	if len(p) < pageHeader {
		return nil, false
	}
	next := pageHeader + p.count()*elementSize
	if !p.isBranch() && native.Uint16(p[8:]) != leafKind || next > len(p) {
		return nil, false
	}
	for i := range p.count() {
		var flags, valueSize uint32
		if !p.isBranch() {
			flags, valueSize = native.Uint32(p.element(i)), native.Uint32(p.element(i)[12:])
		}
		offset, keySize := p.keyAt(i)
		size := uint64(keySize) + uint64(valueSize)
		if flags > 1 || pageHeader+i*elementSize+int(offset) != next || size > uint64(len(p)-next) {
			return nil, false
		}
		e := element{key: p.key(i), bucket: flags == 1}
		if p.isBranch() {
			e.child = p.child(i)
		} else {
			e.value = p.value(i)
		}
		elements, next = append(elements, e), next+int(size)
	}
	return elements, p.count() > 0 || len(bytes.TrimLeft(p[next:], "\x00")) == 0
}

func inOrder(elements []element, low, high []byte) bool {
	for i := 1; i < len(elements); i++ {
		if bytes.Compare(elements[i-1].key, elements[i].key) >= 0 {
			return false
		}
	}
	if len(elements) == 0 {
		return true
	}
	first, last := elements[0].key, elements[len(elements)-1].key
	return bytes.Compare(low, first) <= 0 && (high == nil || bytes.Compare(last, high) < 0)
}

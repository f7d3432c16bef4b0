// Package boltcheck finds corruption in bbolt files that bbolt itself would miss, since bbolt
// checksums only its two meta pages.
//
// The package reads version 2 of bbolt's file format, whose numbers are in native byte order:
//
//	page:   ID (8) | kind (2) | count (2) | further pages (4) | elements | keys and values
//	branch: offset of key (4) | its length (4) | child page (8)
//	leaf:   1 for a bucket (4) | offset of key (4) | its length (4) | value's length (4)
//	bucket: root page (8) | sequence (8) | the page itself, if the root is 0
//	meta:   … | page size (4) at 8 | root bucket at 16 | pages in use (8) at 40 |
//	        transaction (8) | FNV-1a of all before it (8)
//
// Keys and values follow the elements with no gap, so a corrupt count or length shows up as a gap
// or an overlap.
package boltcheck

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sort"
)

const (
	pageHeader, elementSize, bucketHeader = 16, 16, 16
	metaSize                              = 64
	branchKind, leafKind                  = 1, 2
)

var native = binary.NativeEndian

// A page is the raw bytes of a bbolt page, starting at its header.
type page []byte

func (p page) isBranch() bool { return native.Uint16(p[8:]) == branchKind }

func (p page) count() int { return int(native.Uint16(p[10:])) }

func (p page) element(i int) []byte { return p[pageHeader+i*elementSize:] }

func (p page) child(i int) uint64 { return native.Uint64(p.element(i)[8:]) }

// keyAt returns the offset of key i from the start of its element, and the key's size.
func (p page) keyAt(i int) (offset, size uint32) {
	e := p.element(i)
	if !p.isBranch() {
		e = e[4:]
	}
	return native.Uint32(e), native.Uint32(e[4:])
}

func (p page) key(i int) []byte {
	offset, size := p.keyAt(i)
	return p.element(i)[offset:][:size]
}

func (p page) value(i int) []byte {
	offset, size := p.keyAt(i)
	return p.element(i)[offset+size:][:native.Uint32(p.element(i)[12:])]
}

func (p page) row(i int) Row {
	if i >= p.count() {
		return Row{}
	}
	return Row{p.key(i), p.value(i)}
}

// find returns the index of the last element whose key is not greater than key, or 0 if there is no
// such element.
func (p page) find(key []byte) int {
	return max(0, sort.Search(p.count(), func(i int) bool { return bytes.Compare(p.key(i), key) > 0 })-1)
}

// countFits reports whether the page's element count is consistent: the first key must start
// exactly where the elements end.
func (p page) countFits() bool {
	if len(p) == pageHeader {
		return p.count() == 0
	}
	offset, _ := p.keyAt(0)
	return int(offset) == p.count()*elementSize
}

func (p page) miscounted() error {
	return fmt.Errorf("page %d does not hold the %d elements that it counts", native.Uint64(p), p.count())
}

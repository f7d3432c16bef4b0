package boltcheck

import (
	"bytes"
	"testing"
)

// FuzzParsePage checks that the elements of a page lie within it, in turn.
func FuzzParsePage(f *testing.F) {
	page := make([]byte, pageHeader+elementSize+2)
	native.PutUint16(page[8:], leafKind)
	native.PutUint16(page[10:], 1)
	for i, field := range []uint32{0, elementSize, 1, 1} {
		native.PutUint32(page[pageHeader+4*i:], field)
	}
	f.Add(page)
	f.Fuzz(func(t *testing.T, page []byte) {
		elements, ok := parsePage(page)
		var data []byte
		for _, e := range elements {
			data = append(append(data, e.key...), e.value...)
		}
		if ok && !bytes.HasPrefix(page[pageHeader+elementSize*len(elements):], data) {
			t.Errorf("got %v", elements)
		}
	})
}

package boltcheck

import (
	"errors"
	"os"
	"syscall"
)

const magic = 0xED0CDAED // starts a meta page's body

// Metas is a map of a file's meta pages, apart from bbolt's own, which can move.
// If they are gone, bbolt panics with its locks held as it begins a transaction.
type Metas struct{ pages []byte }

// MapMetas maps those of an open file.
func MapMetas(file *os.File, pageSize int) (Metas, error) {
	pages, err := syscall.Mmap(int(file.Fd()), 0, 2*pageSize, syscall.PROT_READ, syscall.MAP_SHARED)
	return Metas{pages}, err
}

// Check fails if both have been overwritten, and faults if either has been cut off.
// After Close it does nothing.
func (m Metas) Check() error {
	if m.pages != nil && native.Uint32(m.pages[len(m.pages)/2+pageHeader:]) != magic && native.Uint32(m.pages[pageHeader:]) != magic {
		return errors.New("its meta pages are gone")
	}
	return nil
}

// Close must not overlap Check.
func (m *Metas) Close() (err error) {
	if m.pages != nil {
		err, m.pages = syscall.Munmap(m.pages), nil
	}
	return err
}

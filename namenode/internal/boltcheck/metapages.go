package boltcheck

import (
	"errors"
	"os"
	"syscall"
)

const magic = 0xED0CDAED // the number with which bbolt starts the body of a meta page

// Metas is a memory map of a file's two meta pages, separate from bbolt's own map, which can move.
// It lets a caller check the pages before beginning a transaction: if they are gone, bbolt panics
// with its locks held.
type Metas struct{ pages []byte }

// MapMetas maps the meta pages of an open bbolt file.
func MapMetas(file *os.File, pageSize int) (Metas, error) {
	pages, err := syscall.Mmap(int(file.Fd()), 0, 2*pageSize, syscall.PROT_READ, syscall.MAP_SHARED)
	return Metas{pages}, err
}

// Check fails if both meta pages have been overwritten, and causes a memory fault if the file has
// been truncated into either. After Close it does nothing.
func (m Metas) Check() error {
	if m.pages == nil {
		return nil
	}
	first, second := m.pages[pageHeader:], m.pages[len(m.pages)/2+pageHeader:]
	if native.Uint32(second) != magic && native.Uint32(first) != magic {
		return errors.New("its meta pages are gone")
	}
	return nil
}

// Close unmaps the pages. It must not run concurrently with Check.
func (m *Metas) Close() (err error) {
	if m.pages != nil {
		err, m.pages = syscall.Munmap(m.pages), nil
	}
	return err
}

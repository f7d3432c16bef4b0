package vfs

import (
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/durable"
)

// OS is the FS of the operating system.
type OS struct{}

func (OS) Open(path string, flag int) (File, error) {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return &osFile{File: f}, nil
}

func (OS) Size(path string) (int64, error) { return size(os.Stat(path)) }

func (OS) Remove(path string) error { return os.Remove(path) }

func (OS) Rename(from, to string) error { return os.Rename(from, to) }

func (OS) MkdirAll(dir string) error { return durable.MkdirAll(dir) }

func (OS) List(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

func (OS) SyncDir(dir string) error { return durable.Sync(dir) }

func (OS) Lock(dir string) (io.Closer, error) { return durable.LockDir(dir) }

func (OS) Space(dir string) (Space, error) {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "stat", Path: dir, Err: err}
	}
	var device unix.Statfs_t
	if err := unix.Statfs(dir, &device); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	unit := uint64(device.Bsize)
	return Space{
		Device:   uint64(stat.Dev), //nolint:unconvert // Dev is signed on macOS
		Capacity: int64(device.Blocks * unit),
		Free:     int64(device.Bavail * unit),
	}, nil
}

type osFile struct {
	*os.File
	part io.LimitedReader // the file range that SendTo is sending; a field so that SendTo does not allocate
}

func (f *osFile) Size() (int64, error) { return size(f.Stat()) }

func (f *osFile) SendTo(w io.Writer, offset, n int64) error {
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	f.part = io.LimitedReader{R: f.File, N: n}
	sent, err := io.Copy(w, &f.part)
	if err == nil && sent < n {
		return io.ErrUnexpectedEOF
	}
	return err
}

func size(info fs.FileInfo, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

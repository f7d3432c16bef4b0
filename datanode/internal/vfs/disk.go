// Package vfs is the seam through which the replica store reaches its disks,
// so that tests can lose unsynced writes and fail any call.
//
// The store assumes this much of a power cut: whatever was synced survives, any
// part of what was not may be lost, and a write never harms bytes outside its
// own range. A file's name is synced by SyncDir, not with its contents.
package vfs

import "io"

// An FS is a file system. Its methods are safe for concurrent use.
type FS interface {
	// Open takes the flags of os.OpenFile.
	Open(path string, flag int) (File, error)
	Size(path string) (int64, error)
	Remove(path string) error
	Rename(from, to string) error
	// MkdirAll makes a folder and its missing parents, durably.
	MkdirAll(dir string) error
	// List returns the names in a folder, in any order.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// Lock makes dir if need be, and claims it until the result is closed.
	Lock(dir string) (io.Closer, error)
	// Space describes the device that holds dir.
	Space(dir string) (Space, error)
}

// A File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the contents durable. After a failure, a second call may
	// succeed although they are lost.
	Sync() error
	// WriteBack starts writing a range to the device, so that Sync has less to
	// wait for. It promises nothing.
	WriteBack(offset, n int64)
	// SendTo writes a range to w, with sendfile if w is a bare socket.
	SendTo(w io.Writer, offset, n int64) error
}

// Space is a device's size and what is free of it, in bytes.
type Space struct {
	Device         uint64 // equal for folders that share their space
	Capacity, Free int64
}

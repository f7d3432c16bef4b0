package vfs

import "golang.org/x/sys/unix"

func (f *osFile) WriteBack(offset, n int64) {
	// Without a flag that waits, this leaves any I/O error for Sync to report.
	_ = unix.SyncFileRange(int(f.Fd()), offset, n, unix.SYNC_FILE_RANGE_WRITE)
}

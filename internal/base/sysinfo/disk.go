// Package sysinfo reports the size of this machine's memory and disks.
package sysinfo

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Disk returns the size of the file system that holds dir, and the bytes of it
// that are free for an ordinary user.
func Disk(dir string) (size, free int64, err error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	unit := uint64(st.Bsize)
	return int64(st.Blocks * unit), int64(st.Bavail * unit), nil
}

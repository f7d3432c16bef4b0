package datatransfer

import "golang.org/x/sys/unix"

const canShortCircuit = true

// readCached fills buf from the page cache, and reports whether it could do so without waiting for the disk.
func (f *replicaFile) readCached(buf []byte, offset int64) bool {
	n, err := unix.Preadv2(f.fd, [][]byte{buf}, offset, unix.RWF_NOWAIT)
	return err == nil && n == len(buf)
}

package datatransfer

import "golang.org/x/sys/unix"

const canReadInPlace = true

// readCached reports whether it could fill buf without waiting for the disk.
func (f *replicaFile) readCached(buf []byte, offset int64) bool {
	n, err := unix.Preadv2(f.fd, [][]byte{buf}, offset, unix.RWF_NOWAIT)
	return err == nil && n == len(buf)
}

//go:build !linux

package datatransfer

// Only Linux can be told not to wait for the disk.
const canReadInPlace = false

func (*replicaFile) readCached([]byte, int64) bool { return false }

//go:build !linux

package datatransfer

// Short-circuit reads need RWF_NOWAIT, a read that never waits for the disk, which only Linux has.
const canShortCircuit = false

func (*replicaFile) readCached([]byte, int64) bool { return false }

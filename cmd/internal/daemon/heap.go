package daemon

import "runtime"

// heapFloor is the least that a namenode or a datanode allocates between two garbage collections.
// These daemons keep their state on disk, so their live heap is tiny, and under load the collector
// would otherwise run hundreds of times a second.
const heapFloor = 32 << 20

// withHeapFloor runs a daemon beside a ballast allocation, which the garbage collector counts as
// live heap. The ballast is never touched, so it takes no physical memory.
func withHeapFloor(run func() error) error {
	ballast := make([]byte, heapFloor)
	defer runtime.KeepAlive(ballast)
	return run()
}

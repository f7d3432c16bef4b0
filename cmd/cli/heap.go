package cli

import "runtime"

// heapFloor is the least that a storage daemon allocates between collections.
// Its state is on disk, so its heap is tiny, and under load the collector would
// otherwise run hundreds of times a second.
const heapFloor = 32 << 20

// withHeapFloor runs a daemon beside ballast, which the collector counts as live.
// It is never touched, so it takes no memory.
func withHeapFloor(run func() error) error {
	ballast := make([]byte, heapFloor)
	defer runtime.KeepAlive(ballast)
	return run()
}

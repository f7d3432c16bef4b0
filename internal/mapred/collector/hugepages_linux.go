package collector

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for 2 MiB pages under all but the start of a buffer's
// capacity. They take fewer faults to fill, and fewer TLB misses to sort or probe.
// The start is left so that a small task touches little.
func adviseHugePages[T any](buffer []T) {
	const hugePage = 2 << 20
	var element T
	all := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(buffer))), cap(buffer)*int(unsafe.Sizeof(element)))
	if len(all) >= 2*hugePage {
		_ = unix.Madvise(all[hugePage/2:], unix.MADV_HUGEPAGE) // only a hint
	}
}

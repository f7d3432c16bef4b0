package collector

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks the kernel to back a buffer with 2 MiB pages, which take fewer page faults to fill and fewer
// TLB misses to sort or probe. The start of the buffer keeps small pages, so that a small task uses little memory.
func adviseHugePages[T any](buffer []T) {
	const hugePage = 2 << 20
	var element T
	all := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(buffer))), cap(buffer)*int(unsafe.Sizeof(element)))
	if len(all) >= 2*hugePage {
		_ = unix.Madvise(all[hugePage/2:], unix.MADV_HUGEPAGE) // only a hint, so a failure is harmless
	}
}

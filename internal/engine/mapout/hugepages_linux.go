package mapout

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for 2 MiB pages under a large table. Probes land all
// over it, and with small pages most of them also miss the TLB.
func adviseHugePages(slots []slot) {
	if size := len(slots) * slotSize; size >= 2<<20 {
		_ = unix.Madvise(unsafe.Slice(&slots[0].key[0], size), unix.MADV_HUGEPAGE) // only a hint
	}
}

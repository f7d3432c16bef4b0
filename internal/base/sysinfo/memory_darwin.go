package sysinfo

import (
	"golang.org/x/sys/unix"
)

// Memory returns the bytes of memory that the machine has.
func Memory() (int64, error) {
	n, err := unix.SysctlUint64("hw.memsize")
	return int64(n), err
}

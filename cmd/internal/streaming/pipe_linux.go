package streaming

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// widen asks the kernel for larger pipe buffers. With the usual 64 KiB, the task and its command
// spend much of their time waking each other.
func widen(pipes ...io.Closer) {
	for _, p := range pipes {
		if f, ok := p.(syscall.Conn); ok {
			if raw, err := f.SyscallConn(); err == nil {
				// If the pipe cannot be enlarged, the task is only slower.
				_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 512<<10) })
			}
		}
	}
}

package sandbox

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// seccompNotice and seccompAnswer are the kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	seccompNotice struct {
		id         uint64
		thread, _  uint32
		_          [2]uint64
		fd, length uint64 // the arguments of listen
		_          [4]uint64
	}
	seccompAnswer struct {
		id, _ uint64
		errno int32 // the negated errno for the task's listen call, or 0 for success
		_     uint32
	}
)

// pidfdThread is PIDFD_THREAD, which lets pidfd_open name a thread.
const pidfdThread = unix.O_EXCL

// superviseListens makes the tasks' listen calls for them, on Unix sockets only, which Python's multiprocessing needs.
// A seccomp filter cannot see which kind of socket a descriptor is. The supervisor checks and uses its own copy of the
// descriptor, so a task cannot swap the socket in between. See seccomp_unotify(2).
func superviseListens(notices int) {
	defer unix.Close(notices) // once the seccomp descriptor is closed, every listen call of a task fails
	ioctl := func(request uintptr, arg unsafe.Pointer) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(notices), request, uintptr(arg))
		return errno
	}
	for {
		var n seccompNotice
		switch ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
		case 0:
			errno, _ := errors.AsType[unix.Errno](listenFor(int(n.thread), int(int32(n.fd)), int(int32(n.length))))
			// Send the result of the listen call to the task. The error is ignored: sending fails if the task has been
			// killed meanwhile.
			_ = ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&seccompAnswer{id: n.id, errno: -int32(errno)}))
		case unix.EINTR, unix.ENOENT:
		default:
			return
		}
	}
}

// listenFor makes a thread's socket fd listen, if it is a Unix socket.
func listenFor(thread, fd, backlog int) error {
	pidfd, err := unix.PidfdOpen(thread, pidfdThread)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	socket, err := unix.PidfdGetfd(pidfd, fd, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if family, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN); err != nil || family != unix.AF_UNIX {
		return unix.EACCES
	}
	return unix.Listen(socket, backlog)
}

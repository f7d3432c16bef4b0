package namenode

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A step is a system call that has changed or synced something in a folder.
type step struct {
	number uint64
	fd     string // a path that opens what it worked on, if it had a descriptor
}

func (s step) syncs() bool { return s.number == unix.SYS_FSYNC || s.number == unix.SYS_FDATASYNC }

var (
	onDescriptors = []uint64{unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_FTRUNCATE, unix.SYS_FSYNC, unix.SYS_FDATASYNC}
	onNames       = []uint64{unix.SYS_RENAMEAT, unix.SYS_UNLINKAT, unix.SYS_MKDIRAT}
)

// trace runs cmd to its end, and calls after for each of its steps in dir. Its files
// stand still meanwhile. So the steps of bbolt and Raft need no seam in our code.
func trace(cmd *exec.Cmd, dir string, after func(step)) (unix.WaitStatus, error) {
	runtime.LockOSThread() // only the thread that starts a process may trace it
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid := cmd.Process.Pid
	defer cmd.Wait() //nolint:errcheck // it has been reaped, and this frees the rest
	for awaited, pending := -pid, (*step)(nil); ; {
		var status unix.WaitStatus
		thread, err := unix.Wait4(awaited, &status, unix.WALL, nil)
		var signal syscall.Signal
		switch awaited = -pid; {
		case err == unix.EINTR:
			continue
		case err != nil || thread == pid && !status.Stopped():
			return status, err
		case !status.Stopped():
			pending = nil
			continue
		case pending != nil:
			after(*pending)
			pending = nil
		case status.StopSignal() == unix.SIGTRAP|0x80:
			if pending = stepOf(thread, dir); pending != nil {
				awaited = thread // the others wait at their next call
			}
		case status.StopSignal() == unix.SIGTRAP || status.StopSignal() == unix.SIGSTOP: // a new thread
			_ = unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL)
		default:
			signal = status.StopSignal()
		}
		_ = unix.PtraceSyscall(thread, int(signal)) // it fails if the process is ending
	}
}

// stepOf returns the step that a stopped thread is about to take, if any.
func stepOf(thread int, dir string) *step {
	var info struct { // the kernel's ptrace_syscall_info
		op     uint8
		_      [23]byte
		number uint64
		args   [6]uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	switch {
	case errno != 0 || info.op != unix.PTRACE_SYSCALL_INFO_ENTRY:
	case slices.Contains(onNames, info.number), info.number == unix.SYS_OPENAT && info.args[2]&unix.O_CREAT != 0:
		return &step{number: info.number}
	case slices.Contains(onDescriptors, info.number):
		fd := fmt.Sprintf("/proc/%d/fd/%d", thread, info.args[0])
		if path, _ := os.Readlink(fd); strings.HasPrefix(path+"/", dir+"/") {
			return &step{info.number, fd}
		}
	}
	return nil
}

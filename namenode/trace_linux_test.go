package namenode

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A step is a traced system call on a file in the namenode's directory.
type step struct {
	thread int
	number uint64
	path   string // the file that the call works on
	fd     string // a path that opens the same file, if the call has a descriptor
	alters bool   // the call changes or syncs the file
}

func (s step) syncs() bool { return s.number == unix.SYS_FSYNC || s.number == unix.SYS_FDATASYNC }

// calls lists the system calls that count as steps. Each names its file either by a path, in its
// second argument, or by a descriptor.
var calls = map[uint64]struct {
	name           string
	byPath, alters bool
	descriptor     int
}{
	unix.SYS_WRITE:      {name: "write", alters: true},
	unix.SYS_PWRITE64:   {name: "pwrite", alters: true},
	unix.SYS_FTRUNCATE:  {name: "truncate", alters: true},
	unix.SYS_FSYNC:      {name: "fsync", alters: true},
	unix.SYS_FDATASYNC:  {name: "fdatasync", alters: true},
	unix.SYS_RENAMEAT:   {name: "rename", alters: true, byPath: true},
	unix.SYS_UNLINKAT:   {name: "unlink", alters: true, byPath: true},
	unix.SYS_MKDIRAT:    {name: "mkdir", alters: true, byPath: true},
	unix.SYS_OPENAT:     {name: "open", byPath: true},
	unix.SYS_READ:       {name: "read"},
	unix.SYS_PREAD64:    {name: "pread"},
	unix.SYS_GETDENTS64: {name: "list"},
	unix.SYS_MMAP:       {name: "map", descriptor: 4},
}

// trace runs cmd under ptrace until it exits, and calls before and after around each of its steps
// in dir. The process cannot change its files during those calls. Tracing lets a test inject faults
// into bbolt and Raft without any hook in our code.
func trace(cmd *exec.Cmd, dir string, before, after func(step)) (unix.WaitStatus, error) {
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
				before(*pending)
				awaited = thread // the other threads wait at their next system call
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
	call, known := calls[info.number]
	if errno != 0 || info.op != unix.PTRACE_SYSCALL_INFO_ENTRY || !known {
		return nil
	}
	s := &step{thread: thread, number: info.number, alters: call.alters || info.number == unix.SYS_OPENAT && info.args[2]&unix.O_CREAT != 0}
	s.fd = fmt.Sprintf("/proc/%d/fd/%d", thread, int32(info.args[call.descriptor]))
	s.path, _ = os.Readlink(s.fd)
	if call.byPath {
		name := make([]byte, len(dir)+128)
		_, _ = unix.PtracePeekData(thread, uintptr(info.args[1]), name) // it may run into unmapped memory, after its end
		s.fd, s.path = "", filepath.Join(s.path, unix.ByteSliceToString(name))
	}
	if !strings.HasPrefix(s.path+"/", dir+"/") {
		return nil
	}
	return s
}

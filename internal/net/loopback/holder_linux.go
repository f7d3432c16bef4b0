package loopback

import (
	"os"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/proc"
)

// recentHolders caches the IDs of the processes that were last found to hold a caller's socket, indexed by ID modulo
// the array's length. A client usually opens many connections, so these processes are searched first.
var recentHolders [8]atomic.Int32

// isHeldByUnconfinedProcess reports whether a process of the account uid that is not part of a confined task has the
// socket with the given inode open. The user ID alone does not show that, because the confined tasks of a worker that
// is not root run under the worker's own user ID.
func isHeldByUnconfinedProcess(uid, inode uint32) bool {
	link := "socket:[" + strconv.FormatUint(uint64(inode), 10) + "]"
	for i := range recentHolders {
		if pid := recentHolders[i].Load(); pid != 0 && isUnconfinedHolder(int(pid), uid, link) {
			return true
		}
	}
	for _, pid := range newestProcessesFirst() {
		if isUnconfinedHolder(pid, uid, link) {
			recentHolders[pid%len(recentHolders)].Store(int32(pid))
			return true
		}
	}
	return false
}

// newestProcessesFirst lists the process IDs in /proc from the highest down. It lists none if /proc belongs to another
// PID namespace, since the IDs would then name other processes in a system call.
func newestProcessesFirst() []int {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	slices.Reverse(pids)
	return pids
}

// isUnconfinedHolder reports whether the process pid belongs to the account uid, is not confined, and has a file
// descriptor that /proc shows as link.
func isUnconfinedHolder(pid int, uid uint32, link string) bool {
	path := "/proc/" + strconv.Itoa(pid) + "/fd"
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Uid != uid {
		return false
	}
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	// An open /proc/PID/fd directory stays bound to its process, even if the process ID is reused. So if a link can still
	// be read from the directory after IsConfined, then IsConfined checked that same process.
	if confined, err := proc.IsConfined(pid); confined || err != nil {
		return false
	}
	names, _ := dir.Readdirnames(-1)
	target := make([]byte, len(link)+1)
	for _, name := range slices.Backward(names) {
		if n, err := unix.Readlinkat(int(dir.Fd()), name, target); err == nil && string(target[:n]) == link {
			confined, err := proc.IsConfined(pid) // check again: a starting task may have been marked as confined meanwhile
			return !confined && err == nil
		}
	}
	return false
}

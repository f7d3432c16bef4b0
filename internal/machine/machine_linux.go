package machine

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Executable returns a path that runs this program, even after its file has been
// deleted, as by "go run", or replaced by another release.
func Executable() (string, error) { return "/proc/self/exe", nil }

// Memory returns the bytes of memory that the machine, or this container, has.
func Memory() (int64, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, err
	}
	total := int64(info.Totalram) * int64(info.Unit)
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max") // absent, or "max", if there is no limit
	if limit, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64); err == nil {
		total = min(total, limit)
	}
	return total, nil
}

// NewSession starts a process as the leader of a session. If it is paused when its
// parent dies, it is woken, so that it can notice.
func NewSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGCONT}
}

func processIDs() (ids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// Processes returns the processes that can be seen.
func Processes() (table Table) {
	for _, id := range processIDs() {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(id) + "/stat") // empty if it has just ended
		// The fields after the command's name, which may hold anything.
		const parent, session, resident = 1, 3, 21
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > resident {
			number := func(i int) int {
				n, _ := strconv.Atoi(fields[i])
				return n
			}
			table = append(table, Process{id, number(parent), number(session), int64(number(resident)) * int64(os.Getpagesize())})
		}
	}
	return table
}

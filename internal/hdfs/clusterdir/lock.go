package clusterdir

import (
	"os"
	"syscall"
)

// Process reports whether a daemon is running, by testing whether its lock file is locked, and returns its
// process ID. The ID is 0 for a daemon in another PID namespace. A daemon must not call Process on itself,
// because closing the file would release its own POSIX lock.
func (d Dir) Process(n Node) (pid int, up bool) {
	f, err := os.Open(d.LockFile(n))
	if err != nil {
		return 0, false
	}
	defer f.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(f.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
		return 0, false
	}
	return int(lock.Pid), true
}

// Running returns the nodes whose daemons are running.
func (d Dir) Running(nodes []Node) []Node {
	var running []Node
	for _, n := range nodes {
		if _, up := d.Process(n); up {
			running = append(running, n)
		}
	}
	return running
}

package proc

import "golang.org/x/sys/unix"

// A confined task may run under the same account as the daemons, so its user ID does not tell it apart from them.
// It is marked instead by a hard limit of zero on RLIMIT_LOCKS. Linux has not enforced that limit since 2.4, every
// child inherits it, and only a process with privileges on the whole machine can raise it again.

// MarkConfined marks this process, and every process that it starts from now on, as part of a confined task.
func MarkConfined() error { return unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{}) }

// IsConfined reports whether the process pid, which must belong to this account, has been marked by MarkConfined.
func IsConfined(pid int) (bool, error) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return limit.Max == 0, err
}

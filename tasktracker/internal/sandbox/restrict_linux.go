package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/proc"
)

// scopedLandlock is the first version of Landlock that can keep a process from abstract Unix sockets (Linux 6.12).
const scopedLandlock = 6

// Seccomp rules.
var (
	// commonRules are the seccomp rules for every task. They block the kernel's keyrings, which a child inherits from
	// its parent whatever its user ID is, and io_uring, which would make system calls that no rule sees.
	commonRules = []rule{
		{call: unix.SYS_KEYCTL, action: fail(unix.ENOSYS)},
		{call: unix.SYS_ADD_KEY, action: fail(unix.ENOSYS)},
		{call: unix.SYS_REQUEST_KEY, action: fail(unix.ENOSYS)},
		{call: unix.SYS_IO_URING_SETUP, action: fail(unix.ENOSYS)},
	}

	// sharedIDRules are the seccomp rules for a task that has the daemons' user ID. Clients send their credential to a
	// listener that has that ID, so the task must never get the port of a daemon that is down. The rules block the
	// ways around Landlock's ban on binding a TCP port: MPTCP and SMC sockets, which can stand in for TCP, and
	// IP_LOCAL_PORT_RANGE, which would choose a port without a bind.
	sharedIDRules = []rule{
		{call: unix.SYS_SOCKET, when: []test{argIs(2, unix.IPPROTO_MPTCP)}, action: fail(unix.EPROTONOSUPPORT)},
		{call: unix.SYS_SOCKET, when: []test{argIs(2, unix.IPPROTO_SMC)}, action: fail(unix.EPROTONOSUPPORT)},
		{call: unix.SYS_SOCKET, action: fail(unix.EAFNOSUPPORT), when: []test{
			not(argIs(0, unix.AF_UNIX)), not(argIs(0, unix.AF_NETLINK)),
			not(argIs(0, unix.AF_INET)), not(argIs(0, unix.AF_INET6)),
		}},
		{call: unix.SYS_SETSOCKOPT, action: fail(unix.ENOPROTOOPT), when: []test{
			argIs(1, unix.IPPROTO_IP), argIs(2, unix.IP_LOCAL_PORT_RANGE),
		}},
	}

	// noLandlockRules are the seccomp rules for a kernel whose Landlock is missing or too old. Seccomp cannot read an
	// address, so they refuse every bind, and every Unix socket that could be given an address to send to.
	noLandlockRules = []rule{
		{call: unix.SYS_BIND, action: fail(unix.EACCES)},
		{call: unix.SYS_SOCKET, when: []test{argIs(0, unix.AF_UNIX)}, action: fail(unix.EACCES)},
		{call: unix.SYS_SOCKETPAIR, action: fail(unix.EACCES), when: []test{
			{arg: 1, mask: socketTypeMask, value: unix.SOCK_STREAM, negate: true},
			{arg: 1, mask: socketTypeMask, value: unix.SOCK_SEQPACKET, negate: true},
		}},
	}

	// A listen without a bind picks a port, which Landlock does not check. So seccomp must filter listen: refuseListen
	// refuses every call, and superviseListen leaves the decision to the function superviseListens.
	refuseListen    = []rule{{call: unix.SYS_LISTEN, action: fail(unix.EACCES)}}
	superviseListen = []rule{{call: unix.SYS_LISTEN, action: unix.SECCOMP_RET_USER_NOTIF}}
)

// socketTypeMask removes flags such as SOCK_CLOEXEC from a socket's type.
const socketTypeMask = 0xf

// restrict adds the confinement that namespaces do not give: it drops privileges, and applies Landlock and seccomp,
// on the calling thread and so on the tasks that it forks. It returns a description of the whole confinement.
func restrict(ownID bool) (method string, err error) {
	err = cmp.Or(
		proc.MarkConfined(),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), // so that no task can trace the launcher, or open its files
	)
	if err != nil {
		return "", fmt.Errorf("drop privileges: %w", err)
	}
	if ownID {
		_ = applyLandlock(0) // best effort: without Landlock, the task can reach abstract sockets like any other account
		_, err = installFilter(commonRules, 0)
		return "namespaces, and a user ID for each user", err
	}
	// Forbid new user namespaces. In one of its own, a task could mount the cgroups that the tasktracker's account
	// owns, and kill the daemons.
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		return "", err
	}
	rules := slices.Concat(commonRules, sharedIDRules)
	if applyLandlock(unix.LANDLOCK_ACCESS_NET_BIND_TCP) != nil {
		_, err = installFilter(slices.Concat(rules, noLandlockRules, refuseListen), 0)
		return "namespaces and seccomp; tasks cannot listen or use Unix sockets", err
	}
	// Installing the filter may fail, because the kernel allows only one seccomp supervisor for a process, and some
	// containers have one already. Every listen is then refused.
	notices, err := installFilter(slices.Concat(rules, superviseListen), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if err != nil {
		_, err = installFilter(slices.Concat(rules, refuseListen), 0)
		return "namespaces, Landlock and seccomp; tasks cannot listen", err
	}
	go superviseListens(notices) // this goroutine runs until the launcher exits
	return "namespaces, Landlock and seccomp; tasks cannot listen on TCP", nil
}

// applyLandlock keeps the calling thread from abstract Unix sockets that were made outside the sandbox, and denies it
// the given kinds of network access.
func applyLandlock(denied uint64) error {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || version < scopedLandlock {
		return unix.ENOSYS
	}
	// This is struct landlock_ruleset_attr, as of the version scopedLandlock.
	attr := struct{ files, net, scoped uint64 }{net: denied, scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

package proc

import (
	"os"
	"strconv"
	"syscall"
)

// doomedVar is the environment variable by which KillOwnFamily tells the re-executed program to
// kill itself and every process of its Unix session. It holds the process ID, so that a child which
// inherits the variable ignores it.
const doomedVar = "TUSK_DOOMED"

// KillOwnFamily kills this process, which leads a Unix session, together with the session's other
// members and all their descendants.
//
// It first re-executes the program, which then does the killing in this package's init function. That
// ends all other goroutines, any of which might see one child die and exit the process before the
// remaining children were killed.
func KillOwnFamily() {
	if self, err := Executable(); err == nil {
		_ = syscall.Exec(self, os.Args, append(os.Environ(), doomedVar+"="+strconv.Itoa(os.Getpid())))
	}
	KillFamily(os.Getpid()) // the exec failed, so kill from here
}

func init() {
	if os.Getenv(doomedVar) == strconv.Itoa(os.Getpid()) {
		KillFamily(os.Getpid())
	}
}

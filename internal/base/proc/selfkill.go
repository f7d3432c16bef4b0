package proc

import (
	"os"
	"strconv"
	"syscall"
)

// doomedVar holds the ID of the process that KillOwnFamily has replaced.
const doomedVar = "TUSK_DOOMED"

// KillOwnFamily kills this process, which leads a session, and all its family.
//
// It first replaces the process with a fresh run of the same program, which gets no
// further than init. Any other goroutine might see one child die, and exit before
// the rest had been killed.
func KillOwnFamily() {
	if self, err := Executable(); err == nil {
		_ = syscall.Exec(self, os.Args, append(os.Environ(), doomedVar+"="+strconv.Itoa(os.Getpid())))
	}
	KillFamily(os.Getpid()) // the next best thing
}

func init() {
	if os.Getenv(doomedVar) == strconv.Itoa(os.Getpid()) {
		KillFamily(os.Getpid())
	}
}

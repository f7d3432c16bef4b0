package archive

import (
	"errors"
	"os"
	"syscall"
)

// CloseForExec closes a newly written file, and waits until the file can be executed.
//
// A child process that another goroutine forks while the file is open inherits the descriptor until it calls exec,
// and meanwhile Linux refuses to run the file (ETXTBSY). The child also inherits the exclusive flock that is taken
// here, so acquiring a shared lock afterwards waits for every such child.
func CloseForExec(f *os.File) error {
	if err := errors.Join(syscall.Flock(int(f.Fd()), syscall.LOCK_EX), f.Close()); err != nil {
		return err
	}
	again, err := os.Open(f.Name())
	if err != nil {
		return err
	}
	return errors.Join(syscall.Flock(int(again.Fd()), syscall.LOCK_SH), again.Close())
}

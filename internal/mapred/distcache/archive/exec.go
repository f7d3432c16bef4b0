package archive

import (
	"errors"
	"os"
	"syscall"
)

// CloseForExec closes a file that has been written, and waits until it can be
// executed. A child that was forked meanwhile holds the descriptor until its own
// exec, and so long Linux refuses to run the file. It holds our lock as long.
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

package durable

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// LockDir creates dir if it is missing, and takes an exclusive lock on it until the result is closed or
// the process ends. It fails at once if the directory is locked already.
func LockDir(dir string) (io.Closer, error) {
	if err := MkdirAll(dir); err != nil {
		return nil, err
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%s is in use by another daemon; stop that one, or choose another directory", dir)
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock{f}, nil
}

type lock struct{ dir *os.File }

// Close unlocks before it closes the descriptor. A child process between fork and exec shares the
// descriptor, and would otherwise hold the lock for a moment longer.
func (l lock) Close() error {
	return errors.Join(syscall.Flock(int(l.dir.Fd()), syscall.LOCK_UN), l.dir.Close())
}

package durable

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// LockDir makes dir if need be and claims it, until the result is closed or the
// process ends. It fails at once if the directory is claimed already.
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

// Close unlocks first: a child that is just being started shares the descriptor,
// and would keep the lock for a moment.
func (l lock) Close() error {
	return errors.Join(syscall.Flock(int(l.dir.Fd()), syscall.LOCK_UN), l.dir.Close())
}

package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

// A Lock marks its process as a running daemon. It is a POSIX record lock and not an flock, because
// another process can then test the lock without taking it and learn the holder's process ID, and
// because child processes do not inherit it.
type Lock struct{ file *os.File }

// TakeLock locks the file at path until Close, or the end of the process.
func TakeLock(path string) (*Lock, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(f.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return nil, errors.Join(fmt.Errorf("this daemon is running already: lock %s: %w", path, err), f.Close())
	}
	return &Lock{f}, nil
}

// Watch returns nil when ctx ends, or an error once the lock's file has been deleted. The daemon
// should then stop, since no command could find it any more.
func (l *Lock) Watch(ctx context.Context) error {
	held, err := l.file.Stat()
	for err == nil && backoff.Sleep(ctx, time.Second) == nil {
		if named, err := os.Stat(l.file.Name()); errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(held, named) {
			return fmt.Errorf("%s was deleted", l.file.Name())
		}
	}
	return err
}

// Close releases the lock.
func (l *Lock) Close() error { return l.file.Close() }

package toolchain

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

const (
	largePrefix = "large-"
	// keepLarge is how long a directory made by CachedLarge stays in the user's cache after its last use.
	keepLarge = 30 * 24 * time.Hour
	// maxLockWait limits the wait for another command to fill a cache directory, since that command may be suspended.
	maxLockWait = 2 * time.Minute
)

// CachedLarge is like Cached, for a cache directory that is large and slow to fill. If several commands need the same
// directory at once, the others wait for the first to fill it. Filling a directory also removes the large directories
// that have not been used for keepLarge.
func CachedLarge(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	root, err := cacheRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, largePrefix+name)
	if os.Chtimes(dir, time.Time{}, time.Now()) == nil { // the directory exists, and is now marked as used
		return dir, nil
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	if lock, err := os.Open(root); err == nil {
		defer lock.Close()
		awaitLock(ctx, lock)
	}
	entries, _ := os.ReadDir(root) // a failure only leaves the old directories for the next time
	for _, e := range entries {
		info, err := e.Info()
		if err == nil && strings.HasPrefix(e.Name(), largePrefix) && time.Since(info.ModTime()) > keepLarge {
			_ = os.RemoveAll(filepath.Join(root, e.Name()))
		}
	}
	return Cached(filepath.Base(dir), fill)
}

// awaitLock takes an exclusive lock on f, which lasts until f is closed. It gives up after maxLockWait: the lock only
// keeps two commands from filling the same cache directory, and Cached is safe without it.
func awaitLock(ctx context.Context, f *os.File) {
	ctx, cancel := context.WithTimeout(ctx, maxLockWait)
	defer cancel()
	for errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if backoff.Sleep(ctx, 50*time.Millisecond) != nil {
			return
		}
	}
}

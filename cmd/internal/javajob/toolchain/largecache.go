package toolchain

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	largePrefix = "large-"
	// keepLarge is how long a large directory stays in the cache after its last use.
	keepLarge = 30 * 24 * time.Hour
	// maxLockWait bounds the wait for another command, which may have been suspended.
	maxLockWait = 2 * time.Minute
)

// CachedLarge is like Cached, for a directory that is large and slow to fill. Commands that need the same one at once
// wait for the first to fill it. Filling one removes those that have not been used for keepLarge.
func CachedLarge(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	root, err := cacheRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, largePrefix+name)
	if os.Chtimes(dir, time.Time{}, time.Now()) == nil { // the directory exists, and is now marked as used
		return dir, nil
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

// awaitLock locks f until it is closed, or gives up. The lock only saves work, since Cached is safe without it.
func awaitLock(ctx context.Context, f *os.File) {
	ctx, cancel := context.WithTimeout(ctx, maxLockWait)
	defer cancel()
	for errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

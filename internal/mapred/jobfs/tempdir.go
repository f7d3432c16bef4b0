package jobfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A TempDir is a private directory of a local run. Its process holds a lock on it, which the system drops when the
// process ends, so the next run in the same parent can tell that the directory was abandoned and remove it.
type TempDir struct {
	Path string
	lock *os.File
}

// NewTempDir makes a TempDir in parent, having removed those that killed processes left there.
func NewTempDir(parent string) (*TempDir, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	// A lock on a network file system's directory binds only one host, so each host removes only its own.
	prefix := fmt.Sprintf("_tusk-local-%.4x-", sha256.Sum256([]byte(host)))
	removeAbandoned(parent, prefix)

	// Until the new directory is locked, another process can take it for an abandoned one.
	const tries = 10
	for range tries {
		var path string
		if path, err = os.MkdirTemp(parent, prefix); err != nil {
			return nil, err
		}
		var dir *TempDir
		if dir, err = lockTempDir(path); err == nil {
			return dir, nil
		}
		_ = os.Remove(path)
	}
	return nil, err
}

func removeAbandoned(parent, prefix string) {
	entries, _ := os.ReadDir(parent) // a run needs only to write there
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			if dir, err := lockTempDir(filepath.Join(parent, entry.Name())); err == nil {
				dir.Remove()
			}
		}
	}
}

func lockTempDir(path string) (*TempDir, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Lstat(path) // the last holder of the lock may have removed it
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
	}
	return &TempDir{Path: path, lock: f}, nil
}

// Remove removes the directory. What it cannot remove is left to a later run.
func (d *TempDir) Remove() {
	_ = os.RemoveAll(d.Path)
	_ = d.lock.Close()
}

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

// NewTempDir creates a TempDir in parent. It first removes the TempDirs that killed processes left there.
func NewTempDir(parent string) (*TempDir, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	// On a network file system a lock on a directory is visible only on the host that took it. The name therefore
	// includes a hash of the host name, and each host removes only its own directories.
	prefix := fmt.Sprintf("_tusk-local-%.4x-", sha256.Sum256([]byte(host)))
	removeAbandoned(parent, prefix)

	// Until the new directory is locked, another process may remove it as abandoned, so try several times.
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
	entries, _ := os.ReadDir(parent) // parent may be writable but not readable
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
		_, err = os.Lstat(path) // the previous holder of the lock may have removed the directory
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
	}
	return &TempDir{Path: path, lock: f}, nil
}

// Remove removes the directory. Anything that cannot be removed is left for a later run to remove.
func (d *TempDir) Remove() {
	_ = os.RemoveAll(d.Path)
	_ = d.lock.Close()
}

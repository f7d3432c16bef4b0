package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A privateFinder finds what the account's own tasks must not open within the directories that they see: the files and
// directories that this account may read and others may not, and sockets and FIFOs, which lead to other processes.
// A daemon's data and a credential are private by their modes, so the search finds them wherever they are, even if
// another process was configured with them. The directory of a running daemon counts as private whatever its mode is,
// because the daemon keeps adding files to it.
//
// The first search reads every directory. A later search reads only the directories that have changed since. A chmod
// does not change a file's directory, so a later search also looks again at each file that could have become private.
type privateFinder struct {
	mu    sync.Mutex
	known map[string]listing
}

// A listing is what a search for private files found in one directory, kept so that the next search need not read
// an unchanged directory again.
type listing struct {
	modified time.Time // zero if the directory must be read again
	watched  []string  // the paths that every search checks again, since a chmod could make them private
}

// settleTime is how old a directory's modification time must be before an unchanged time proves that no entry was
// added to the directory. File systems take their times from a coarse clock.
const settleTime = 2 * time.Second

// find returns the paths within trees that must be hidden from tasks; see privateFinder. It does not descend into a
// private directory.
func (f *privateFinder) find(trees []string) (private []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := make(map[string]listing, len(f.known))
	locked := lockedInodes()
	groups, _ := os.Getgroups() // this fails only on Windows
	self := account{uid: os.Geteuid(), groups: append(groups, os.Getegid())}
	for pending := slices.Clone(trees); len(pending) > 0; {
		path := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		info, err := os.Lstat(path)
		switch {
		case err != nil:
		case isPrivate(path, info.Mode()) || locked[info.Sys().(*syscall.Stat_t).Ino] && isLockedDir(path):
			private = append(private, path)
		case info.IsDir():
			l, ok := f.known[path]
			if !ok || !l.modified.Equal(info.ModTime()) {
				l = list(path, info.ModTime(), self)
			}
			seen[path], pending = l, append(pending, l.watched...)
		}
	}
	f.known = seen
	return private
}

func list(dir string, modified time.Time, self account) (l listing) {
	settled := time.Since(modified) > settleTime
	entries, err := os.ReadDir(dir)
	if err == nil && settled {
		l.modified = modified
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			l.watched = append(l.watched, path)
		} else if entry.Type() != fs.ModeSymlink {
			if info, err := entry.Info(); err != nil || self.mustWatch(path, info) {
				l.watched = append(l.watched, path)
			}
		}
	}
	return l
}

// An account is this process's user ID and group IDs, through which it may read files that other users may not.
type account struct {
	uid    int
	groups []int
}

// mustWatch reports whether every search for private files must check a file again, because it is private or a
// chmod could make it so. That leaves out the bulk of a system's files, which are public and another account's, and
// so would need a chown as well. Files under /etc are always checked, because operators do both there.
func (a account) mustWatch(path string, info fs.FileInfo) bool {
	owner := info.Sys().(*syscall.Stat_t)
	return !info.Mode().IsRegular() || info.Mode()&othersRead == 0 || within(path, "/etc") ||
		int(owner.Uid) == a.uid || slices.Contains(a.groups, int(owner.Gid))
}

// The bits of a file's mode that give rights to other accounts.
const othersRead, othersSearch = 0o004, 0o001

func isPrivate(path string, mode fs.FileMode) bool {
	const othersList = othersRead | othersSearch
	switch {
	case mode&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		return true
	case mode.IsDir():
		return mode&othersList != othersList && unix.Access(path, unix.X_OK) == nil
	}
	return mode.IsRegular() && mode&othersRead == 0 && unix.Access(path, unix.R_OK) == nil
}

// lockedInodes returns the inode numbers, on any device, of the files that have an flock, as a daemon's directory does.
func lockedInodes() map[uint64]bool {
	locked := map[uint64]bool{}
	text, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(text)) { // such as "1: FLOCK  ADVISORY  WRITE 412 fe:00:1234 0 EOF"
		if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "FLOCK" {
			inode, _ := strconv.ParseUint(fields[5][strings.LastIndexByte(fields[5], ':')+1:], 10, 64)
			locked[inode] = true
		}
	}
	return locked
}

func isLockedDir(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return errors.Is(unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

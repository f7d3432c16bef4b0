package jobfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/hdfs/fspath"
)

const groupBits fs.FileMode = 0o070

// An access is who may use a local file, besides its owner.
type access struct {
	mode  fs.FileMode
	group int
}

func accessOf(path string) (access, error) {
	info, err := os.Stat(path)
	if err != nil {
		return access{}, err
	}
	a := access{info.Mode() & (fs.ModePerm | fs.ModeSetgid | fs.ModeSticky), int(info.Sys().(*syscall.Stat_t).Gid)}
	// With an access control list the group's bits are only a mask, and the list may shut out anyone.
	if size, err := unix.Getxattr(path, "system.posix_acl_access", nil); err == nil && size > 0 {
		a.mode &^= 0o077
	}
	return a, nil
}

// narrow returns the access that both a and other grant.
func (a access) narrow(other access) access {
	if a.mode &= other.mode; a.group != other.group {
		a.mode &^= groupBits
	}
	return a
}

func (a access) grant(path string) error {
	if os.Chown(path, -1, a.group) != nil { // the bits would then apply to another group
		a.mode &^= groupBits
	}
	return os.Chmod(path, a.mode)
}

// inheritAccess gives the directory staged the access of the directory old, and its parts the access that all of
// old's parts grant, since a record may move from any part to any other.
func inheritAccess(staged, old string) error {
	dir, err := accessOf(old)
	if err != nil {
		return err
	}
	var common *access
	err = eachPart(old, func(path string) error {
		a, err := accessOf(path)
		if common != nil {
			a = common.narrow(a)
		}
		common = &a
		return err
	})
	if err == nil && common != nil {
		err = eachPart(staged, common.grant)
	}
	if err != nil {
		return err
	}
	return dir.grant(staged)
}

func eachPart(dir string, visit func(path string) error) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && entry.Name() != fspath.SuccessName {
			err = visit(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

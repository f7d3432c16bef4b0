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

// An access is the permission bits and the group of a local file.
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
	// If the file has a POSIX ACL, its group bits are only a mask, and the ACL may deny any user. The ACL is not
	// copied, so grant nothing to group and others.
	if size, err := unix.Getxattr(path, "system.posix_acl_access", nil); err == nil && size > 0 {
		a.mode &^= 0o077
	}
	return a, nil
}

// narrow returns the permissions that both a and other grant.
func (a access) narrow(other access) access {
	if a.mode &= other.mode; a.group != other.group {
		a.mode &^= groupBits
	}
	return a
}

func (a access) grant(path string) error {
	if os.Chown(path, -1, a.group) != nil { // without the old group, the group bits would apply to a different group
		a.mode &^= groupBits
	}
	return os.Chmod(path, a.mode)
}

// inheritAccess gives the directory staged the permissions of the directory old. Each new part file gets only the
// permissions that all of old's parts have in common, because a record may move from any part to any other.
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

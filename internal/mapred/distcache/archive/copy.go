package archive

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// CopyTree copies a job's file, or the directory that Unpack made, to the new path dst. Symbolic links stay links.
func CopyTree(src, dst string) error {
	return filepath.WalkDir(src, func(from string, entry fs.DirEntry, err error) error {
		to := dst + strings.TrimPrefix(from, src)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(to, 0o755)
		case entry.Type().IsRegular():
			return CopyFile(from, to)
		}
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	})
}

// CopyFile copies the regular file from to the new path to, which can be executed as soon as CopyFile returns.
func CopyFile(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, FileMode)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, CloseForExec(dst))
}

// MakeReadable lets every account read and run a file, or all that is in a tree, whatever the umask was when it was
// made. A confined task may have a user ID of its own.
func MakeReadable(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Chmod(path, 0o755)
		case entry.Type().IsRegular():
			return os.Chmod(path, FileMode)
		}
		return nil
	})
}

package sandbox

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree is like os.RemoveAll, but removes whatever a task may have built: directories without permissions, and
// trees too deep for a path or for the limit on open files. It follows no symbolic link. No process of a confined task
// may be using the tree.
func RemoveTree(root string) error {
	info, err := os.Lstat(root)
	if err == nil && info.IsDir() {
		err = emptyDir(root)
	}
	if err == nil {
		err = os.Remove(root)
	}
	return ignoreMissing(err)
}

// emptyDir removes everything in root. Instead of descending, it moves each directory's subdirectories up into root.
func emptyDir(root string) error {
	for {
		entries, err := someEntries(root)
		if len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(root, entry.Name())
			if entry.IsDir() {
				err = flatten(path, root)
			}
			if err == nil {
				err = os.Remove(path)
			}
			if err = ignoreMissing(err); err != nil {
				return err
			}
		}
	}
}

// flatten empties dir, by removing its files and moving its subdirectories into root.
func flatten(dir, root string) error {
	for {
		entries, err := someEntries(dir)
		if len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if entry.IsDir() {
				_ = os.Chmod(path, 0o700) // moving a directory to another parent needs write permission on it
				err = os.Rename(path, filepath.Join(root, rand.Text()))
			} else {
				err = os.Remove(path)
			}
			if err = ignoreMissing(err); err != nil {
				return err
			}
		}
	}
}

// someEntries returns a bounded number of dir's entries, having made dir readable and writable.
func someEntries(dir string) ([]fs.DirEntry, error) {
	_ = os.Chmod(dir, 0o700) // if Chmod fails, Open or the removal of an entry reports the problem
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := f.ReadDir(4096)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

package archive

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A Fingerprint is a digest of the metadata of a file or a tree. It changes when anything in the tree is written,
// added, removed, renamed or made unusable, and it is far cheaper to take than a digest of the contents.
type Fingerprint [sha256.Size]byte

// Seal returns the fingerprint of a new file or tree, and the number of its entries. It first backdates the files,
// so that a write changes a file's modification time even within one tick of the file system's clock. The time is
// the same on every machine, because a JVM uses a class data archive only with jars of the time that it recorded.
func Seal(root string) (sum Fingerprint, entries int64, err error) {
	past := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if entries++; err != nil || !entry.Type().IsRegular() {
			return err
		}
		return os.Chtimes(path, time.Time{}, past)
	})
	if err == nil {
		sum, err = TakeFingerprint(root)
	}
	return sum, entries, err
}

// TakeFingerprint returns the fingerprint that a file or tree has now.
func TakeFingerprint(root string) (Fingerprint, error) {
	digest := sha256.New()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// The fingerprint leaves out __pycache__, where Python writes bytecode for each module that
		// it imports. Those writes are harmless, because Python checks the bytecode against the
		// source.
		if entry.IsDir() && entry.Name() == "__pycache__" {
			return filepath.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		// The fingerprint covers only the owner's read and execute bits, which tasks need, because
		// scripts often run "chmod 755" on the files that they ship.
		fmt.Fprintln(digest, path, info.Mode()&(fs.ModeType|0o500))
		if !info.IsDir() {
			fmt.Fprintln(digest, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return Fingerprint(digest.Sum(nil)), err
}

package datadir

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tusk/tusk/internal/base/durable"
)

// A restore or disaster recovery moves a directory's old files into a subdirectory, whose name
// records how far the move has got. While either subdirectory exists, no namenode starts, and a
// repeated recovery reads the same files as the interrupted one did.
const (
	// movingDir is the subdirectory into which a recovery moves the namenode's old files. While
	// movingDir exists that move is incomplete: an old file that is not in it is still in the data
	// directory.
	movingDir = "rescue.moving"
	// movedDir is the name that movingDir gets once a recovery has moved all of the namenode's old files into it.
	// While movedDir exists, any file in the data directory was made by the interrupted recovery.
	movedDir = "rescue.moved"
)

var allFiles = []string{IdentityFile, LogFile, StateFile, SnapshotsDir}

// HalfReplaced reports whether a restore or disaster recovery was interrupted while it was
// replacing the directory's files.
func (d Dir) HalfReplaced() bool { return !d.Lacks(movingDir) || !d.Lacks(movedDir) }

// Original returns the path at which the named file can be found as it was before any interrupted
// Replace.
func (d Dir) Original(name string) string {
	switch moving := filepath.Join(movingDir, name); {
	case !d.Lacks(movedDir):
		return d.Path(filepath.Join(movedDir, name))
	case !d.Lacks(moving):
		return d.Path(moving)
	}
	return d.Path(name)
}

// Replace moves the namenode's files into the named subdirectory, and calls fill to create new
// ones. If Replace is interrupted, it can be called again.
func (d Dir) Replace(subdirectory string, fill func() error) error {
	if d.Lacks(movedDir) {
		if err := d.moveAside(); err != nil {
			return err
		}
	}
	// An earlier call that was killed may have left its last rename unsynced.
	if err := durable.Sync(string(d)); err != nil {
		return err
	}
	for _, name := range allFiles {
		if err := os.RemoveAll(d.Path(name)); err != nil {
			return err
		}
	}
	if err := errors.Join(fill(), durable.Sync(string(d))); err != nil {
		return err
	}
	if os.Remove(d.Path(movedDir)) == nil { // there were no old files to keep
		return durable.Sync(string(d))
	}
	return durable.Rename(d.Path(movedDir), d.Path(subdirectory))
}

// moveAside moves the namenode's files into movingDir, and then renames that to movedDir.
func (d Dir) moveAside() error {
	moving := d.Path(movingDir)
	if err := durable.MkdirAll(moving); err != nil {
		return err
	}
	for _, name := range allFiles {
		if d.Lacks(name) || d.Original(name) != d.Path(name) {
			continue
		}
		if err := os.Rename(d.Path(name), filepath.Join(moving, name)); err != nil {
			return err
		}
	}
	if err := durable.Sync(moving); err != nil {
		return err
	}
	return os.Rename(moving, d.Path(movedDir))
}

package raftnode

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tusk/tusk/internal/base/durable"
)

// A rescue gathers a directory's files in a subdirectory, whose name says how far it has
// come. While either of these exists no namenode starts, and another rescue reads
// the files that the first did.
const (
	movingDir = "rescue.moving" // any that it lacks are still in their place
	movedDir  = "rescue.moved"  // it has all; any in their place are the rescue's own
)

var folderFiles = []string{identityFile, logFile, stateFile, snapshotsDir}

func (f *directory) halfRescued() bool { return !f.lacks(movingDir) || !f.lacks(movedDir) }

// original returns the path of a file as it was before any unfinished rescue.
func (f *directory) original(name string) string {
	switch moving := filepath.Join(movingDir, name); {
	case !f.lacks(movedDir):
		return f.path(filepath.Join(movedDir, name))
	case !f.lacks(moving):
		return f.path(moving)
	}
	return f.path(name)
}

// replace sets the directory's files aside in a subdirectory, and has fill make new ones.
func (f *directory) replace(subdirectory string, fill func() error) error {
	if f.lacks(movedDir) {
		if err := f.gather(); err != nil {
			return err
		}
	}
	// A rescue that was killed may have left its last step unsynced.
	if err := durable.Sync(f.dir); err != nil {
		return err
	}
	for _, name := range folderFiles {
		if err := os.RemoveAll(f.path(name)); err != nil {
			return err
		}
	}
	if err := errors.Join(fill(), durable.Sync(f.dir)); err != nil {
		return err
	}
	if os.Remove(f.path(movedDir)) == nil { // it was empty
		return durable.Sync(f.dir)
	}
	return durable.Rename(f.path(movedDir), f.path(subdirectory))
}

func (f *directory) gather() error {
	moving := f.path(movingDir)
	if err := durable.MkdirAll(moving); err != nil {
		return err
	}
	for _, name := range folderFiles {
		if f.lacks(name) || f.original(name) != f.path(name) {
			continue
		}
		if err := os.Rename(f.path(name), filepath.Join(moving, name)); err != nil {
			return err
		}
	}
	if err := durable.Sync(moving); err != nil {
		return err
	}
	return os.Rename(moving, f.path(movedDir))
}

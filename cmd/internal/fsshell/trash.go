package fsshell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/hdfs/fspath"
)

// The trash works as in Hadoop: rm moves files under .Trash/Current in the user's home directory, expunge
// renames Current to a checkpoint named after the time, and a later expunge deletes the checkpoint.
const (
	trashDir         = ".Trash"
	trashCurrent     = "Current"
	checkpointLayout = "060102150405"
)

// trashInterval returns how long the trash keeps files, from fs.trash.interval. Zero disables the trash.
func (s *session) trashInterval() (time.Duration, error) {
	value := cmp.Or(s.conf.Get("fs.trash.interval"), "0")
	interval, err := time.ParseDuration(value + "m")
	if err != nil || interval < 0 {
		return 0, usagef("fs.trash.interval is %s, not a number of minutes", value)
	}
	return interval, nil
}

// moveToTrash moves the item to the trash, and reports whether it did. It returns false for an item that
// should be deleted instead: a local file, or a file that is already in the trash.
func (s *session) moveToTrash(it item) (bool, error) {
	r, ok := it.fs.(*clusterFS)
	if !ok {
		return false, nil
	}
	trash, err := r.Abs(trashDir)
	switch {
	case err != nil || fspath.Within(it.path, trash):
		return false, err
	case fspath.Within(trash, it.path):
		return false, shellError("Cannot be moved to the trash, as it contains the trash. Consider using -skipTrash option")
	}
	stamp := strconv.FormatInt(time.Now().UnixMilli(), 10)
	dir := path.Join(trash, trashCurrent, path.Dir(it.path))
	if err = r.MkdirAll(dir, 0o700); errors.Is(err, fs.ErrExist) || errors.Is(err, client.ErrNotDir) {
		// A file that is already in the trash has the name of a directory in dir's path, so the
		// item goes under a new directory that is named after the time.
		dir = path.Join(trash, trashCurrent, stamp, path.Dir(it.path))
		err = r.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return false, err
	}
	to := path.Join(dir, path.Base(it.path))
	if _, err := r.Stat(to); err == nil {
		to += stamp
	}
	if err := r.Move(it.path, to); err != nil {
		return false, err
	}
	fmt.Fprintln(s.stderr, output.Printable(fmt.Sprintf("Moved: '%s' to trash at: %s%s", it.uri(), r.URI(), to)))
	return true, nil
}

func expunge(s *session, operands []string) error {
	if len(operands) > 0 {
		return usagef("Too many arguments: expected 0 but got %d", len(operands))
	}
	interval, err := s.trashInterval()
	if err != nil {
		return err
	}
	trash, err := s.exact(trashDir)
	if err != nil {
		return err
	}
	if trash.isDir() {
		s.report(s.expungeTrash(trash, interval))
	}
	// Deleted trash can still be undeleted, like any other deletion, and so keeps its space. To
	// free that space, -immediate makes all of the user's deletions permanent.
	if r, ok := trash.fs.(*clusterFS); ok && s.has("-immediate") {
		return r.files.PurgeDeleted(s.ctx)
	}
	return nil
}

// expungeTrash deletes the checkpoints that are older than interval, and makes one of the current trash.
func (s *session) expungeTrash(trash item, interval time.Duration) error {
	now := time.Now()
	var current *item
	for entry, err := range trash.entries() {
		if err != nil {
			return err
		}
		name := entry.info.Name()
		taken, err := time.ParseInLocation(checkpointLayout, name[:min(len(name), len(checkpointLayout))], time.Local)
		switch expired := err == nil && (s.has("-immediate") || now.Sub(taken) > interval); {
		case expired, name == trashCurrent && s.has("-immediate"):
			s.report(entry.fail(entry.fs.RemoveAll(entry.path)))
		case name == trashCurrent:
			current = &entry
		}
	}
	if current == nil {
		return nil
	}
	name := now.Format(checkpointLayout)
	checkpoint, err := trash.child(name).stat()
	for n := 1; err == nil && checkpoint.info != nil; n++ {
		checkpoint, err = trash.child(fmt.Sprintf("%s-%d", name, n)).stat()
	}
	if err != nil {
		return err
	}
	return current.fail(current.fs.Move(current.path, checkpoint.path))
}

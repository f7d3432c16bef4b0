package jobfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/fspath"
)

// partLead is exactly how much older than _SUCCESS the modification time of each published part file is set.
//
// The times record which files a local job published, so that --overwrite destroys nothing else. A local output has
// no namenode to keep that record, and a list stored in the output would be read as data. A file that was added,
// moved in or edited has a different time, while chmod, mv and "cp -a" of the whole output preserve the times.
// Every file system can represent a difference of two seconds exactly.
const partLead = 2 * time.Second

// CheckReplaceable returns an error if the local directory output contains a file that no job published there, and
// names the file. If output is missing or is not a directory it returns nil, leaving that to the caller's other
// checks.
func CheckReplaceable(output string) error { return checkPublished(output, output) }

// checkPublished returns an error if dir, to which a job's old output has been moved, contains a
// file that no job published.
func checkPublished(dir, output string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // there is no directory to check
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var partDate time.Time
	if success, err := os.Lstat(filepath.Join(dir, fspath.SuccessName)); err == nil && isEmptyFile(success) {
		partDate = success.ModTime().Add(-partLead)
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		isPart := info.Mode().IsRegular() && info.ModTime().Equal(partDate)
		if !isPart && (entry.Name() != fspath.SuccessName || !isEmptyFile(info)) {
			return errcode.Exists.Errorf(
				"output %s will not be overwritten, because %s is not as a job published it; "+
					"move that away, or choose another output",
				output, filepath.Join(output, firstFile(dir, entry.Name())))
		}
	}
	return nil
}

func isEmptyFile(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Size() == 0 }

// firstFile returns the path, relative to dir, of the first file at or below name, or name if there is none.
func firstFile(dir, name string) string {
	_ = fs.WalkDir(os.DirFS(dir), name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name = path
		return fs.SkipAll
	})
	return name
}

// Publish adds _SUCCESS to the local directory staged, which must be in a TempDir, and renames staged to output.
// With overwrite it replaces an earlier job's output, and the new output is no more readable than the old one was.
// If Publish fails, the old output is kept.
func Publish(staged, output string, overwrite bool) error {
	if err := errors.Join(markPublished(staged), os.MkdirAll(filepath.Dir(output), 0o755)); err != nil {
		return err
	}
	if info, err := os.Stat(output); !overwrite || err != nil || !info.IsDir() {
		return os.Rename(staged, output)
	}
	if err := errors.Join(CheckReplaceable(output), inheritAccess(staged, output)); err != nil {
		return err
	}

	// The old output is moved aside to a path outside the TempDir, so that it is not deleted with the TempDir if it
	// cannot be moved back, or if this process is killed.
	temp := filepath.Dir(staged)
	aside := filepath.Join(filepath.Dir(output), "_tusk-replaced-"+strings.TrimPrefix(filepath.Base(temp), "_tusk-"))
	if err := os.Rename(output, aside); err != nil {
		return err
	}
	err := checkPublished(aside, output) // a file may have arrived since the first check
	if err == nil {
		err = os.Rename(staged, output)
	}
	if err != nil {
		if stuck := os.Rename(aside, output); stuck != nil {
			return fmt.Errorf("%w; the old output is now at %s", errors.Join(err, stuck), aside)
		}
		return err
	}
	// The job has succeeded even if the old output cannot be removed.
	_ = os.Rename(aside, filepath.Join(temp, "replaced"))
	return nil
}

// markPublished adds _SUCCESS to dir, and sets the modification times of dir's other files to
// partLead before that of _SUCCESS. A later job with --overwrite recognizes published files by
// those times.
func markPublished(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	parts, err := os.ReadDir(dir)
	now, success := time.Now(), filepath.Join(dir, fspath.SuccessName)
	err = cmp.Or(err, os.WriteFile(success, nil, 0o644), os.Chtimes(success, now, now))
	for _, part := range parts {
		err = cmp.Or(err, os.Chtimes(filepath.Join(dir, part.Name()), now, now.Add(-partLead)))
	}
	return err
}

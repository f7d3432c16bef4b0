package localizer

import (
	"archive/tar"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tusk/tusk/internal/mapred/distcache/archive"
	"github.com/tusk/tusk/proto/jobpb"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// jobWith returns a job that has text as its binary, as the file "file", or as "dir/file" in an archive.
func jobWith(t *testing.T, kind, text string) *jobpb.JobSpec {
	switch kind {
	case "binary":
		return &jobpb.JobSpec{Binary: file("file", text)}
	case "file":
		return &jobpb.JobSpec{Files: []*jobpb.JobFile{file("file", text)}}
	}
	var packed strings.Builder
	w := tar.NewWriter(&packed)
	check(t, errors.Join(w.AddFS(fstest.MapFS{"file": {Data: []byte(text)}}), w.Close()))
	f := file("dir", packed.String())
	f.Archive = archive.Tar
	return &jobpb.JobSpec{Files: []*jobpb.JobFile{f}}
}

// localize returns an attempt's files, and the path at which the attempt finds the text of jobWith.
func localize(t *testing.T, c *Cache, job *jobpb.JobSpec) (*Localized, string) {
	dir := t.TempDir()
	l, err := c.Localize(t.Context(), "alice", job, dir)
	check(t, err)
	t.Cleanup(l.Release)
	switch {
	case l.Binary != "":
		return l, l.Binary
	case job.GetFiles()[0].GetArchive() != "":
		return l, filepath.Join(dir, "dir/file")
	}
	return l, filepath.Join(dir, "file")
}

// write opens a file for writing whatever its mode, as a task that runs as root could.
func write(path string, flag int) error {
	if err := os.Chmod(path, 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|flag, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString("!")
	return errors.Join(err, f.Close())
}

func TestNoAttemptSucceedsOnAFileThatAnotherAltered(t *testing.T) {
	alterations := map[string]func(path string) error{
		"append":    func(path string) error { return write(path, os.O_APPEND) },
		"overwrite": func(path string) error { return write(path, 0) },
		"chmod":     func(path string) error { return os.Chmod(path, 0o400) },
		"replace":   func(path string) error { return errors.Join(os.Remove(path), os.WriteFile(path, nil, 0o555)) },
		"add":       func(path string) error { return os.WriteFile(path+".new", nil, 0o644) },
	}
	for _, kind := range []string{"binary", "file", "archive"} {
		for size, text := range map[string]string{"small": "text", "large": strings.Repeat("x", maxCopiedBytes+1)} {
			for name, alter := range alterations {
				t.Run(kind+"/"+size+"/"+name, func(t *testing.T) {
					c, _ := newCache(t, 1<<30)
					job := jobWith(t, kind, text)
					intact := func(path string) bool {
						data, _ := os.ReadFile(path)
						info, err := os.Stat(path)
						_, addedErr := os.Stat(path + ".new")
						return err == nil && string(data) == text && info.Mode()&0o100 != 0 &&
							(addedErr != nil || kind == "binary")
					}
					_, culprit := localize(t, c, job)
					beside, besidePath := localize(t, c, job)
					check(t, alter(culprit))
					if _, path := localize(t, c, job); !intact(path) {
						t.Error("a later attempt got the altered file")
					}
					if err := beside.Verify(); (err == nil) != intact(besidePath) {
						t.Errorf("a concurrent attempt ends with %v; intact is %t", err, intact(besidePath))
					}
					if size == "small" && kind != "binary" && !intact(besidePath) {
						t.Error("a small file is shared")
					}
				})
			}
		}
	}
}

func TestBytecodeAndAddedPermissionsAlterNothing(t *testing.T) {
	c, fetches := newCache(t, 1<<30)
	job := jobWith(t, "archive", strings.Repeat("x", maxCopiedBytes+1))
	l, path := localize(t, c, job)
	bytecode := filepath.Join(filepath.Dir(path), "__pycache__")
	check(t, errors.Join(os.Chmod(path, 0o777), os.Mkdir(bytecode, 0o755), os.WriteFile(bytecode+"/a.pyc", nil, 0o644)))
	check(t, l.Verify())
	if localize(t, c, job); fetches.Load() != 1 {
		t.Errorf("the archive was fetched %d times", fetches.Load())
	}
}

func TestAnAlteredItemLeavesTheDiskWithItsLastAttempt(t *testing.T) {
	c, _ := newCache(t, 1<<30)
	l, path := localize(t, c, jobWith(t, "binary", "text"))
	check(t, write(path, 0))
	err := l.Verify()
	l.Release()
	if left, _ := os.ReadDir(c.dir); err == nil || len(left) > 0 || c.size != 0 {
		t.Errorf("got %v, with %d items of %d bytes left", err, len(left), c.size)
	}
}

func TestUsersShareNoItem(t *testing.T) {
	c, fetches := newCache(t, 1<<30)
	job := jobWith(t, "file", "text")
	localize(t, c, job)
	if _, err := c.Localize(t.Context(), "bob", job, t.TempDir()); err != nil || fetches.Load() != 2 {
		t.Errorf("two users made %d fetches: %v", fetches.Load(), err)
	}
}

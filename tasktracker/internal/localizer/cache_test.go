package localizer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tusk/tusk/proto/jobpb"
)

// newCache returns a cache of a file system in which each file holds its own path.
func newCache(t *testing.T, limit int64) (c *Cache, fetches *atomic.Int64) {
	c, err := Open(filepath.Join(t.TempDir(), "cache"), limit, nil)
	if err != nil {
		t.Fatal(err)
	}
	fetches = new(atomic.Int64)
	c.open = func(_ context.Context, _, path string) (io.ReadCloser, error) {
		fetches.Add(1)
		return io.NopCloser(strings.NewReader(path)), nil
	}
	return c, fetches
}

func file(name, text string) *jobpb.JobFile {
	sum := sha256.Sum256([]byte(text))
	return &jobpb.JobFile{Name: name, Path: text, Sha256: sum[:], Size: int64(len(text))}
}

func TestConcurrentAttemptsFetchOnceAndCanRunTheBinary(t *testing.T) {
	c, fetches := newCache(t, 1<<20)
	const jobs = 20
	var attempts sync.WaitGroup
	for i := range 3 * jobs {
		dir := t.TempDir()
		attempts.Go(func() {
			job := &jobpb.JobSpec{Binary: file("job", fmt.Sprint("#!/bin/sh\ncat side #", i%jobs)), Files: []*jobpb.JobFile{file("side", "data")}}
			files, err := c.Localize(t.Context(), "alice", job, dir)
			if err != nil {
				t.Error(err)
				return
			}
			defer files.Release()
			cmd := exec.Command(files.Binary)
			cmd.Dir = dir
			if out, err := cmd.Output(); string(out) != "data" {
				t.Errorf("the binary printed %q, %v", out, err)
			}
		})
	}
	attempts.Wait()
	if n := fetches.Load(); n != jobs+1 {
		t.Errorf("%d fetches, want %d", n, jobs+1)
	}
}

func TestOnlyIdleItemsAreEvictedOldestFirst(t *testing.T) {
	c, fetches := newCache(t, 12)
	use := func(text string, wantFetches int64) (release func()) {
		t.Helper()
		files, err := c.Localize(t.Context(), "alice", jobWith(t, "file", text), t.TempDir())
		if got := fetches.Swap(0); err != nil || got != wantFetches {
			t.Fatalf("%s took %d fetches, %v; want %d", text, got, err, wantFetches)
		}
		return files.Release
	}
	defer use("held", 1)()
	use("aaaa", 1)()
	use("bbbb", 1)()
	use("aaaa", 0)()
	use("cccc", 1)()
	use("held", 0)()
	use("aaaa", 0)()
	use("bbbb", 1)()
	if left, _ := os.ReadDir(c.dir); len(left) != 3 {
		t.Errorf("the disk holds %d items, want 3", len(left))
	}
}

func TestOtherBytesAndOddNamesAreRefused(t *testing.T) {
	c, _ := newCache(t, 0)
	changed := file("f", "before")
	changed.Path = "after!"
	for want, f := range map[string]*jobpb.JobFile{"has changed": changed, "plain name": file("../f", "text")} {
		_, err := c.Localize(t.Context(), "alice", &jobpb.JobSpec{Files: []*jobpb.JobFile{f}}, t.TempDir())
		if left, _ := os.ReadDir(c.dir); err == nil || !strings.Contains(err.Error(), want) || len(left)+len(c.items) > 0 {
			t.Errorf("got %v, with %d items left; want %q", err, len(left), want)
		}
	}
}

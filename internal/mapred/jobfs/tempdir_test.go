package jobfs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

func TestOnlyAbandonedTempDirsAreRemoved(t *testing.T) {
	parent := t.TempDir()
	create := func() *TempDir {
		dir, err := NewTempDir(parent)
		check(t, err)
		t.Cleanup(dir.Remove)
		check(t, os.WriteFile(filepath.Join(dir.Path, "file"), nil, 0o644))
		return dir
	}
	live, killed, otherHosts := create(), create(), filepath.Join(parent, "_tusk-local-00000000-1")
	check(t, errors.Join(killed.lock.Close(), os.Mkdir(otherHosts, 0o700))) // killing a process only releases its lock
	want := []string{live.Path, create().Path, otherHosts}
	slices.Sort(want)
	if got, _ := filepath.Glob(parent + "/*"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRunsSideBySideKeepTheirTempDirs(t *testing.T) {
	parent := t.TempDir()
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			for range 50 {
				dir, err := NewTempDir(parent)
				if err == nil {
					err = os.WriteFile(filepath.Join(dir.Path, "file"), nil, 0o644)
					dir.Remove()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

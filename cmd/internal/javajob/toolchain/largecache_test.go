package toolchain

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestALargeDirectoryIsFilledOnceAndKeptWhileUsed(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	var fills atomic.Int32
	get := func(name string) string {
		dir, err := CachedLarge(t.Context(), name, func(dir string) error {
			fills.Add(1)
			return os.WriteFile(dir+"/file", nil, 0o600)
		})
		if err != nil {
			t.Error(err)
		}
		return dir
	}
	var commands sync.WaitGroup
	for range 4 {
		commands.Go(func() { get("used") })
	}
	if commands.Wait(); fills.Load() != 1 {
		t.Errorf("the directory was filled %d times", fills.Load())
	}

	used, unused := get("used"), get("unused")
	for _, dir := range []string{used, unused} {
		if err := os.Chtimes(dir, time.Time{}, time.Now().Add(-keepLarge-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	get("used")
	get("new")
	for dir, want := range map[string]bool{used: true, unused: false} {
		if _, err := os.Stat(dir); (err == nil) != want {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

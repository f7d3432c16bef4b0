package distcache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// project changes to a directory that holds "text" and "lib/own".
func project(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("lib", 0o755), os.WriteFile("text", []byte("outer"), 0o644), os.WriteFile("lib/own", []byte("inner"), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func gives(t *testing.T, l List, want map[string]string) {
	t.Helper()
	dir := t.TempDir()
	if _, err := l.Place(dir); err != nil {
		t.Fatal(err)
	}
	for name, text := range want {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != text {
			t.Errorf("%s holds %q, %v; want %q", name, got, err, text)
		}
	}
}

func refuses(t *testing.T, l List, want string) {
	t.Helper()
	if _, err := l.Place(t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%q: got %v, want %q", l, err, want)
	}
}

func TestAnEmptyPathIsNotTheCurrentDirectory(t *testing.T) {
	project(t)
	refuses(t, List{Files: []string{"text", ""}}, "empty path")
	refuses(t, List{Archives: []string{"#name"}}, "empty path")
}

func TestAFileMayBeGivenTwice(t *testing.T) {
	project(t)
	gives(t, List{Files: []string{"text", "./text", "text#again"}}, map[string]string{"text": "outer", "again": "outer"})
	refuses(t, List{Files: []string{"text", "lib/own#text"}}, "name of its own")
}

func TestTheLinksInADirectoryStillLeadToTheirFiles(t *testing.T) {
	project(t)
	if err := errors.Join(os.Symlink("../text", "lib/out"), os.Symlink("own", "lib/in"), os.Symlink(".", "lib/self")); err != nil {
		t.Fatal(err)
	}
	gives(t, List{Files: []string{"lib"}}, map[string]string{"lib/out": "outer", "lib/in": "inner", "lib/self/own": "inner"})
	if err := os.Symlink("..", "lib/up"); err != nil {
		t.Fatal(err)
	}
	refuses(t, List{Files: []string{"lib"}}, "its link up leads out")
}

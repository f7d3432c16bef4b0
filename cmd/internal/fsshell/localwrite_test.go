package fsshell

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/tusk/tusk/client"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func makeFile(t *testing.T, path string, perm fs.FileMode) {
	t.Helper()
	must(t, errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Chmod(path, perm)))
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func startReplacing(t *testing.T, path, text string) writer {
	t.Helper()
	w, err := localFS{}.Create(path, client.CreateOptions{Perm: 0o644, Overwrite: true, Atomic: true})
	must(t, err)
	_, err = io.WriteString(w, text)
	must(t, err)
	return w
}

// wantModes checks every file in a directory, temporary ones included.
func wantModes(t *testing.T, dir string, count int, most fs.FileMode) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != count {
		t.Fatalf("the directory holds %v, %v; want %d files", entries, err, count)
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.Mode()&^most != 0 {
			t.Errorf("%s allows more than %v: %v, %v", entry.Name(), most, fs.FormatFileInfo(info), err)
		}
	}
}

func TestReplacingALocalFileNeverWidensItsMode(t *testing.T) {
	for old, want := range map[fs.FileMode]fs.FileMode{0o600: 0o600, 0o640: 0o640, 0o400: 0o400, 0o666: 0o644} {
		dir := t.TempDir()
		path := filepath.Join(dir, "f")
		makeFile(t, path, old)
		w := startReplacing(t, path, "new")
		wantModes(t, dir, 2, old)
		must(t, w.Close())
		if info, err := os.Stat(path); err != nil || info.Mode() != want {
			t.Errorf("%v became %v, %v; want %v", old, info.Mode(), err, want)
		}
		wantContent(t, path, "new")
	}
}

func TestAPrivateFileThatAppearsDuringACopyStaysPrivate(t *testing.T) {
	dir := t.TempDir()
	w := startReplacing(t, filepath.Join(dir, "f"), "new")
	makeFile(t, filepath.Join(dir, "f"), 0o600)
	must(t, w.Close())
	wantModes(t, dir, 1, 0o600)
}

func TestTwoLocalWritesOfOneNameBothSucceed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	makeFile(t, path+"._COPYING_", 0o600)
	first, second := startReplacing(t, path, "first"), startReplacing(t, path, "second")
	must(t, second.Close())
	wantContent(t, path, "second")
	must(t, first.Close())
	wantContent(t, path, "first")
	wantContent(t, path+"._COPYING_", "old")
}

func TestAFailedDirectWriteRemovesOnlyItsOwnFile(t *testing.T) {
	dir, failure := t.TempDir(), errors.New("the source failed")
	write := func(name string, meanwhile func(path string)) string {
		it := item{fs: localFS{}, path: filepath.Join(dir, name)} // no info, as if the file appeared after the stat
		err := it.write(client.CreateOptions{Perm: 0o644, Overwrite: true}, func(w io.Writer) error {
			_, _ = io.WriteString(w, "part")
			meanwhile(it.path)
			return failure
		})
		if !errors.Is(err, failure) {
			t.Errorf("writing %s: %v", name, err)
		}
		return it.path
	}
	write("new", func(path string) { wantContent(t, path, "part") })
	wantModes(t, dir, 0, 0)

	makeFile(t, filepath.Join(dir, "old"), 0o600)
	wantContent(t, write("old", func(string) {}), "old")
	wantContent(t, write("taken", func(path string) { must(t, startReplacing(t, path, "other").Close()) }), "other")
	wantModes(t, dir, 2, 0o644)
}

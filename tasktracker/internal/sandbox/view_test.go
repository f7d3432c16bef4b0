package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tusk/tusk/internal/base/durable"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes files that everyone may read, and returns their directory. The directory is not under /tmp, which a
// sandbox never shows.
func tree(t *testing.T, files ...string) string {
	t.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "tusk-sandbox-") //nolint:usetesting // t.TempDir is under /tmp
	check(t, err)
	t.Cleanup(func() { check(t, RemoveTree(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	check(t, err)
	for _, name := range files {
		path := filepath.Join(dir, name)
		check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o644), os.Chmod(path, 0o644)))
		for parent := filepath.Dir(path); within(parent, dir); parent = filepath.Dir(parent) {
			check(t, os.Chmod(parent, 0o755))
		}
	}
	return dir
}

func wantPaths(t *testing.T, dir string, got []string, want ...string) {
	t.Helper()
	var relative []string
	for _, path := range got {
		relative = append(relative, strings.TrimPrefix(path, dir+"/"))
	}
	if slices.Sort(relative); !slices.Equal(relative, want) {
		t.Errorf("got %q, want %q", relative, want)
	}
}

func TestPATHShowsInstallationsButNeitherTheHomeNorWhatOthersCannotReach(t *testing.T) {
	dir := tree(t, "home/.ssh/id", "home/.local/bin/x", "home/.local/share/secret", "home/venv/bin/python", "home/venv/pyvenv.cfg",
		"home/.pyenv/shims/python", "home/shims/x", "jdk/bin/java")
	path := strings.ReplaceAll("@/home:@:.::bin:@/missing:@/home/.local/bin:@/home/venv/bin/:@/home/.pyenv/shims:@/home/shims", "@", dir)
	env := map[string]string{"HOME": dir + "/home", "PATH": path, "JAVA_HOME": dir + "/jdk"}
	v := newView(programPaths(func(name string) string { return env[name] }), nil)
	wantPaths(t, dir, v.Trees, "home/.local/bin", "home/.pyenv", "home/shims", "home/venv", "jdk")

	check(t, os.Chmod(dir+"/home", 0o750))
	wantPaths(t, dir, newView(programPaths(func(name string) string { return env[name] }), nil).Trees, "jdk")
}

func TestAViewFollowsLinksAndLeavesOutWhatIsPrivate(t *testing.T) {
	dir := tree(t, "usr/bin/sh", "usr/keys/credential", "data/bin/x", "elsewhere/credential")
	check(t, errors.Join(os.Symlink("usr/bin", dir+"/bin"), os.Symlink("usr/keys/credential", dir+"/key")))
	got := newView([]string{dir + "/usr/bin", dir + "/usr", dir + "/bin", dir + "/data/bin", "/proc", "/"},
		[]string{dir + "/key", dir + "/data", dir + "/elsewhere/credential", ""})
	want := view{
		Trees: []string{dir + "/usr"}, Links: map[string]string{dir + "/bin": dir + "/usr/bin"}, Hidden: []string{dir + "/usr/keys/credential"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPathsThatCannotBeShownAreRefused(t *testing.T) {
	dir := tree(t, "x")
	check(t, CheckPaths([]string{dir, dir + "/x"}))
	for path, want := range map[string]string{"x": "absolute", dir + "/missing": "no such file", "/": "overlaps", "/tmp": "overlaps"} {
		if err := CheckPaths([]string{dir, path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", path, err, want)
		}
	}
}

func TestPrivateFilesAreFoundAsTheyAppear(t *testing.T) {
	dir := tree(t, "public", "secret", "a/b/public", "a/b/key", "a/closed/x", "a/unlisted/x", "a/later/x", "a/daemon/x")
	check(t, errors.Join(os.Chmod(dir+"/a/b/key", 0o640), os.Chmod(dir+"/a/closed", 0o750), os.Chmod(dir+"/a/unlisted", 0o711),
		syscall.Mkfifo(dir+"/fifo", 0o666), os.Symlink("a/b/key", dir+"/link")))
	past := time.Now().Add(-time.Hour) // so that the first search's listings are kept
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chtimes(path, past, past)
		}
		return err
	}))
	var f privateFinder
	wantPaths(t, dir, f.find([]string{dir}), "a/b/key", "a/closed", "a/unlisted", "fifo")

	check(t, errors.Join(os.WriteFile(dir+"/a/b/new", nil, 0o600), os.Chmod(dir+"/a/later", 0o700), os.Chmod(dir+"/secret", 0o600)))
	want := []string{"a/b/key", "a/b/new", "a/closed", "a/later", "a/unlisted", "fifo", "secret"}
	if exists("/proc/locks") {
		lock, err := durable.LockDir(dir + "/a/daemon")
		check(t, err)
		defer lock.Close()
		want = slices.Insert(want, 3, "a/daemon")
	}
	wantPaths(t, dir, f.find([]string{dir}), want...)
}

func TestOnlyAnothersPublicFileOutsideEtcIsNotWatched(t *testing.T) {
	dir := tree(t, "public", "closed")
	check(t, os.Chmod(dir+"/closed", 0o600))
	public, err := os.Stat(dir + "/public")
	check(t, err)
	closed, err := os.Stat(dir + "/closed")
	check(t, err)
	owner := public.Sys().(*syscall.Stat_t)
	other, member := account{uid: int(owner.Uid) + 1}, account{uid: int(owner.Uid) + 1, groups: []int{int(owner.Gid)}}
	got := []bool{
		other.mustWatch("/usr/x", public), other.mustWatch("/etc/x", public), other.mustWatch("/usr/x", closed),
		member.mustWatch("/usr/x", public), account{uid: int(owner.Uid)}.mustWatch("/usr/x", public),
	}
	if want := []bool{false, true, true, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachUserKeepsAnIDOfTheirOwn(t *testing.T) {
	usual := newIDTable(func(int) bool { return false }).idOf("ada")
	table := newIDTable(func(id int) bool { return id == usual })
	table.taken[usual+1] = true
	if first, again, other := table.idOf("ada"), table.idOf("ada"), table.idOf("bob"); first != usual+2 || again != first || other == first {
		t.Errorf("ada has %d and then %d, and bob %d, where %d belongs to an account and the next to a user", first, again, other, usual)
	}
}

func TestAUsersNameCannotAddAnAccount(t *testing.T) {
	passwd := accountFiles("a:x:0:0\nb", 7, 8)["/etc/passwd"]
	if !strings.HasPrefix(passwd, "a_x_0_0_b:x:7:8:") {
		t.Error(passwd)
	}
}

func TestRemoveTreeRemovesWhatATaskCanBuildAndNothingElse(t *testing.T) {
	outside, dir := tree(t, "kept"), tree(t, "x")
	level, err := os.OpenRoot(dir)
	check(t, err)
	name := strings.Repeat("d", 100)
	for range 100 { // the deepest path is longer than any system allows
		check(t, errors.Join(level.Mkdir(name, 0o700), level.Symlink(outside, "link"), level.WriteFile("file", nil, 0)))
		next, err := level.OpenRoot(name)
		check(t, errors.Join(err, level.Chmod(".", 0o100), level.Close()))
		level = next
	}
	check(t, errors.Join(level.Close(), os.Chmod(dir, 0), RemoveTree(dir)))
	if exists(dir) || !exists(outside+"/kept") {
		t.Errorf("the tree exists: %v; the file outside exists: %v", exists(dir), exists(outside+"/kept"))
	}
}

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
)

// Where a task finds Tusk's own directories.
const (
	// Base is the directory under which the Mounts given to Confiner.Start go.
	Base = "/run/tusk"
	// AttemptDir is the directory that a task may write to, besides /tmp and /dev/shm.
	AttemptDir = Base + "/attempt"
	// BinDir holds the tasktracker's binary, under the names tusk, hdfs and mrjob.
	BinDir = Base + "/bin"
)

// systemPaths are what every task may read. /etc/resolv.conf is listed because it is often a link out of /etc.
var systemPaths = []string{"/bin", "/etc", "/etc/resolv.conf", "/lib", "/lib32", "/lib64", "/sbin", "/usr"}

// reservedPaths are the directories that a sandbox provides itself, so the machine's cannot be shown there.
var reservedPaths = []string{Base, "/dev/shm", "/proc", "/sys", "/tmp"}

// installationMarks are the directory entries that identify a Python virtual environment, a Conda environment, a
// JDK, or the root of a version manager such as pyenv. Tasks are shown such an installation whole, because its
// programs need more than their bin directory.
var installationMarks = []string{"pyvenv.cfg", "conda-meta", "lib/jvm.cfg", "shims"}

// within reports whether path is dir or lies under it. Both must be clean and absolute.
func within(path, dir string) bool {
	return path == dir || dir == "/" || strings.HasPrefix(path, dir+"/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

func isReserved(path string) bool {
	return slices.ContainsFunc(reservedPaths, func(dir string) bool { return within(path, dir) || within(dir, path) })
}

// CheckPaths returns an error unless each of paths can be shown to tasks.
func CheckPaths(paths []string) error {
	for _, path := range paths {
		resolved, err := filepath.EvalSymlinks(path)
		switch {
		case !filepath.IsAbs(path):
			return errcode.Invalid.Errorf("task-paths: %q is not an absolute path", path)
		case err != nil:
			return errcode.Invalid.Errorf("task-paths: %v", err)
		case isReserved(resolved) || isReserved(filepath.Clean(path)):
			const format = "task-paths: %s overlaps what each task has of its own (%s); name another directory"
			return errcode.Invalid.Errorf(format, path, strings.Join(reservedPaths, ", "))
		}
	}
	return nil
}

// programPaths returns the directories that hold the programs which the worker's environment names: the entries of
// PATH, with the whole installation where an entry belongs to one, JAVA_HOME and HADOOP_HOME. The account's home
// directory is never among them. Nor is a directory that other accounts cannot reach, such as one in a closed home:
// its owner has had no reason to close the files in it.
func programPaths(getenv func(string) string) (paths []string) {
	for _, dir := range filepath.SplitList(getenv("PATH")) {
		parent := filepath.Dir(filepath.Clean(dir))
		if slices.ContainsFunc(installationMarks, func(mark string) bool { return exists(filepath.Join(parent, mark)) }) {
			paths = append(paths, parent)
		}
		paths = append(paths, dir)
	}
	home, _ := filepath.EvalSymlinks(getenv("HOME"))
	return slices.DeleteFunc(append(paths, getenv("JAVA_HOME"), getenv("HADOOP_HOME")), func(path string) bool {
		resolved, err := filepath.EvalSymlinks(path)
		return err != nil || !filepath.IsAbs(path) || within(home, resolved) || !othersCanEnter(resolved)
	})
}

// othersCanEnter reports whether every account may enter dir, and each directory above it.
func othersCanEnter(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&othersSearch != 0 && (dir == "/" || othersCanEnter(filepath.Dir(dir)))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A view is the part of the machine's file system that tasks see.
type view struct {
	// Trees are files and directories that are shown at their real paths. None lies within another.
	Trees []string
	// Links are the symbolic links outside Trees that lead into them, such as /bin, with their real paths.
	Links map[string]string
	// Hidden are the real paths within Trees that tasks may not open.
	Hidden []string
}

// newView returns the view that shows the paths in shown, except for those in private. Paths that do not exist are
// left out.
func newView(shown, private []string) view {
	private = realPaths(private)
	v := view{Links: map[string]string{}}
	for _, resolved := range realPaths(shown) {
		if !isReserved(resolved) && !withinAny(resolved, private) && !withinAny(resolved, v.Trees) {
			v.Trees = append(v.Trees, resolved)
		}
	}
	covered := slices.Clone(v.Trees)
	for _, path := range slices.Sorted(slices.Values(shown)) {
		path = filepath.Clean(path)
		resolved, err := filepath.EvalSymlinks(path)
		holdsTree := slices.ContainsFunc(v.Trees, func(tree string) bool { return within(tree, path) })
		if err == nil && withinAny(resolved, v.Trees) && !withinAny(path, covered) && !holdsTree && !isReserved(path) {
			v.Links[path], covered = resolved, append(covered, path)
		}
	}
	v.Hidden = slices.DeleteFunc(private, func(path string) bool { return !withinAny(path, v.Trees) })
	return v
}

// realPaths resolves the symbolic links in paths, and sorts the results, so that a directory comes before its contents.
func realPaths(paths []string) (resolved []string) {
	for _, path := range paths {
		abs, err := filepath.Abs(path)
		if err == nil {
			abs, err = filepath.EvalSymlinks(abs)
		}
		if err == nil && path != "" {
			resolved = append(resolved, abs)
		}
	}
	slices.Sort(resolved)
	return resolved
}

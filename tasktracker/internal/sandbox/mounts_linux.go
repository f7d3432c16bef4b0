package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

var (
	devices     = []string{"/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"}
	deviceLinks = map[string]string{
		"/dev/fd":    "/proc/self/fd",
		"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
	}
)

// scratchDir holds, within a sandbox, the files that are mounted over the machine's files to hide or replace them.
const scratchDir = Base + "/overlays"

// A rootBuilder assembles a sandbox's root directory. It keeps the first error, and does nothing after one.
type rootBuilder struct {
	root string
	err  error
}

// enterRoot builds the file system that tasks see, and makes it the only one in the launcher's mount namespace.
func (p plan) enterRoot() error {
	defer unix.Umask(unix.Umask(0))
	b := rootBuilder{root: p.rootDir()}
	b.do("make mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	b.do("mount a tmpfs", func() error { return unix.Mount("tmpfs", b.root, "tmpfs", 0, "mode=755") })

	// The JVM and Go read the numbers of processors and the memory limit from /sys.
	for _, path := range slices.Concat(p.View.Trees, []string{"/sys"}, devices) {
		b.bind(path, path)
	}
	for _, links := range []map[string]string{p.View.Links, deviceLinks} {
		for path, target := range links {
			b.mkdir(filepath.Dir(path))
			b.do("link "+path, func() error { return os.Symlink(target, b.root+path) })
		}
	}
	for _, m := range p.Mounts {
		b.bind(m.Source, m.Target)
	}
	b.mkdir(scratchDir)
	b.hide(p.View.Hidden)
	for path, text := range accountFiles(p.User, p.UID, p.GID) {
		source := b.root + scratchDir + "/" + filepath.Base(path)
		b.do("write "+path, func() error { return os.WriteFile(source, []byte(text), 0o444) })
		b.cover(path, func(fs.FileInfo) string { return source })
	}

	// /dev/shm is on disk, because a tmpfs would hold memory that no budget counts.
	writable := []Mount{{p.attemptDir(), AttemptDir}, {p.tmpDir(), "/tmp"}, {p.tmpDir(), "/dev/shm"}}
	for _, m := range writable {
		b.mkdir(m.Target)
	}
	b.mkdir("/proc")
	b.do("make mounts read-only", func() error {
		attr := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID}
		return unix.MountSetattr(unix.AT_FDCWD, b.root, unix.AT_RECURSIVE, attr)
	})
	for _, m := range writable {
		b.bind(m.Source, m.Target)
	}
	b.do("mount /proc", func() error {
		return unix.Mount("proc", b.root+"/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	})
	b.do("change the root", func() error { return pivotRoot(b.root) })
	return b.err
}

func (b *rootBuilder) do(what string, step func() error) {
	if b.err != nil {
		return
	}
	if err := step(); err != nil {
		b.err = fmt.Errorf("%s: %w", what, err)
	}
}

func (b *rootBuilder) mkdir(path string) {
	b.do("create "+path, func() error { return os.MkdirAll(b.root+path, 0o755) })
}

// bind shows the machine's file or directory source at target.
func (b *rootBuilder) bind(source, target string) {
	b.mkdir(filepath.Dir(target))
	b.do("mount "+source, func() error {
		info, err := os.Stat(source)
		switch {
		case err != nil || exists(b.root+target):
		case info.IsDir():
			err = os.Mkdir(b.root+target, 0o755)
		default:
			err = os.WriteFile(b.root+target, nil, 0)
		}
		if err != nil {
			return err
		}
		return unix.Mount(source, b.root+target, "", unix.MS_BIND|unix.MS_REC, "")
	})
}

// hide covers each path with an empty file or directory that nobody may open.
func (b *rootBuilder) hide(paths []string) {
	file, dir := b.root+scratchDir+"/file", b.root+scratchDir+"/dir"
	b.do("create covers", func() error { return errors.Join(os.WriteFile(file, nil, 0), os.Mkdir(dir, 0)) })
	for _, path := range paths {
		b.cover(path, func(info fs.FileInfo) string {
			if info.IsDir() {
				return dir
			}
			return file
		})
	}
}

// cover bind-mounts the file or directory that source returns over path, so that tasks see it instead. It skips a
// path that is gone, is a symbolic link, or lies in a directory that is hidden.
func (b *rootBuilder) cover(path string, source func(fs.FileInfo) string) {
	b.do("cover "+path, func() error {
		info, err := os.Lstat(b.root + path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return nil
		}
		if err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return err
		}
		return ignoreMissing(unix.Mount(source(info), b.root+path, "", unix.MS_BIND, ""))
	})
}

// pivotRoot makes root the root directory, and detaches the machine's. See the notes in pivot_root(2).
func pivotRoot(root string) error {
	if err := unix.Chdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}

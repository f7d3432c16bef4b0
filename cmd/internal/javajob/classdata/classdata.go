// Package classdata makes class data sharing (CDS) archives of Hadoop's classes. A JVM maps such an archive instead of
// reading, parsing and verifying thousands of classes, which is most of the work of a small task.
//
// An archive fits one build of the JVM, and a class path that starts with the jars that it was made from: the same
// paths, sizes and modification times. Any other JVM ignores it silently. Only the submitter makes archives, so a
// worker has no cache that one job could alter for another. A failure to make one never fails a job.
package classdata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/tusk/tusk/cmd/internal/javajob/toolchain"
	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/sysinfo"
	"github.com/tusk/tusk/internal/mapred/distcache/archive"
)

const (
	// FileName is the name of an archive. The archive for tasks is in the same directory as their jars.
	FileName = "classes.jsa"
	// firstRelease is the first long-term release of Java that can archive an application's classes.
	firstRelease = 11
	dumpTimeout  = 5 * time.Minute
)

// Options returns the options with which a JVM uses the archive at path, or none if there is no such file.
func Options(java sysinfo.Java, path string) []string {
	if _, err := os.Stat(path); err != nil || java.Release < firstRelease {
		return nil
	}
	// A JVM would report an archive that does not fit on its standard output, which belongs to the user's program.
	return []string{"-XX:SharedArchiveFile=" + path, "-Xshare:auto", "-Xlog:cds*=off,class+path=off"}
}

// ForDriver returns the path of an archive for a class path that starts with jars, or "" if none can be made. The
// archive is cached. ForDriver says on notes when it makes one, and when that fails.
func ForDriver(ctx context.Context, java sysinfo.Java, jars []string, notes io.Writer) string {
	return cached(ctx, java, "drivers", jars, notes, func(dir string) error { return dump(ctx, java, dir, jars) })
}

// ForTasks is like ForDriver, for tasks that find each of jars at the corresponding one of paths. The paths are
// relative to a task's working directory, and in one subdirectory of it.
func ForTasks(ctx context.Context, java sysinfo.Java, jars, paths []string, notes io.Writer) string {
	return cached(ctx, java, "tasks", jars, notes, func(dir string) error {
		copies := filepath.Join(dir, filepath.Dir(paths[0]))
		if err := os.Mkdir(copies, 0o700); err != nil {
			return err
		}
		defer os.RemoveAll(copies)
		for i, jar := range jars {
			if err := archive.CopyFile(jar, filepath.Join(dir, paths[i])); err != nil {
				return err
			}
		}
		if _, _, err := archive.Seal(copies); err != nil { // sets the modification time that a tasktracker will set
			return err
		}
		return dump(ctx, java, dir, paths)
	})
}

// cached returns the path of the archive that fill writes to a directory, or "". users says whom the archive is for.
func cached(
	ctx context.Context, java sysinfo.Java, users string, jars []string, notes io.Writer, fill func(dir string) error,
) string {
	if java.Release < firstRelease {
		return ""
	}
	salt := fmt.Sprint(toolchain.JVMOptions(), recordedClasses)
	key, err := toolchain.Key(salt, append(slices.Clip(jars), filepath.Join(java.Home, "lib", "modules")))
	if err != nil {
		return ""
	}
	var failure error
	dir, err := toolchain.CachedLarge(ctx, "classes-"+users+"-"+key, func(dir string) error {
		fmt.Fprintf(notes, "tusk: archiving Hadoop's classes so that %s start faster, which happens only once\n", users)
		// A JVM that has refused these jars would refuse them again, so the cache keeps that result too.
		if failure = fill(dir); errors.Is(failure, errRefused) {
			return os.RemoveAll(filepath.Join(dir, FileName))
		}
		return failure
	})
	if failure != nil && ctx.Err() == nil {
		fmt.Fprintf(notes, "tusk: %s will start slowly: %v\n", users, failure)
		if err == nil {
			fmt.Fprintf(notes, "tusk: to try again, remove %s\n", dir)
		}
	}
	path := filepath.Join(dir, FileName)
	if _, missing := os.Stat(path); err != nil || missing != nil {
		return ""
	}
	return path
}

var errRefused = errors.New("the JVM could not archive the classes")

// dump runs a JVM in dir, which writes an archive there.
func dump(ctx context.Context, java sysinfo.Java, dir string, classPath []string) error {
	const maxOutput = 500
	list := filepath.Join(dir, "classes.txt")
	defer os.Remove(list)
	if err := os.WriteFile(list, classList(recordedClasses, java.Release), 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, dumpTimeout)
	defer cancel()
	// The heap is limited because an archive made with a heap over 32 GiB does not fit a JVM with a smaller one.
	jvm := exec.CommandContext(ctx, java.Tool("java"), append(toolchain.JVMOptions(), "-Xshare:dump", "-Xmx512m",
		"-XX:SharedClassListFile="+list, "-XX:SharedArchiveFile="+FileName, "-cp", toolchain.ClassPath(classPath))...)
	jvm.Dir = dir
	output, err := jvm.CombinedOutput()
	if err != nil && jvm.ProcessState.ExitCode() == 1 { // and not a signal, for example
		return fmt.Errorf("%w; its output ends with %q", errRefused, output[max(0, len(output)-maxOutput):])
	}
	if err != nil {
		return fmt.Errorf("archive Hadoop's classes with %s: %w", jvm.Path, err)
	}
	return durable.Sync(filepath.Join(dir, FileName)) // a JVM does not check an archive's contents
}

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
	// FileName is the file name of a class data sharing archive. The archive for tasks is in the same directory as their
	// jars.
	FileName = "classes.jsa"
	// firstRelease is the first long-term release of Java that can archive an application's classes.
	firstRelease = 11
	dumpTimeout  = 5 * time.Minute
)

// Options returns the JVM options for using the class data sharing archive at path. It returns none if there is no such
// file, or if java is too old to use it.
func Options(java sysinfo.Java, path string) []string {
	if _, err := os.Stat(path); err != nil || java.Release < firstRelease {
		return nil
	}
	// Turn off the JVM's warnings about an archive that does not match it or its class path. They would go to standard
	// output, which belongs to the user's program.
	return []string{"-XX:SharedArchiveFile=" + path, "-Xshare:auto", "-Xlog:cds*=off,class+path=off"}
}

// ForDriver returns the path of a class data sharing archive for a driver whose class path starts with jars, or "" if
// none can be made. The archive is cached. ForDriver writes a message to notes when it makes one, and when that fails.
func ForDriver(ctx context.Context, java sysinfo.Java, jars []string, notes io.Writer) string {
	return cached(ctx, java, "drivers", jars, notes, func(dir string) error { return dump(ctx, java, dir, jars) })
}

// ForTasks is like ForDriver, but makes the class data sharing archive for tasks, which find jars[i] at paths[i]. The
// paths are relative to a task's working directory, and all in one subdirectory of it.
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
		if _, _, err := archive.Seal(copies); err != nil { // gives the jars the modification time that they have on a worker
			return err
		}
		return dump(ctx, java, dir, paths)
	})
}

// cached returns the path of a class data sharing archive in the user's cache, or "" if none can be made. If the
// archive is not cached yet, fill writes it to a directory. users is "drivers" or "tasks".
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
		// If the JVM refuses to archive these jars, it would refuse again. Cache the directory without an archive, so that
		// later commands do not retry.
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

// dump runs "java -Xshare:dump" in dir, which writes the class data sharing archive for classPath there.
func dump(ctx context.Context, java sysinfo.Java, dir string, classPath []string) error {
	const maxOutput = 500
	list := filepath.Join(dir, "classes.txt")
	defer os.Remove(list)
	if err := os.WriteFile(list, classList(recordedClasses, java.Release), 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, dumpTimeout)
	defer cancel()
	// Limit the heap, because a JVM with a heap under 32 GiB cannot use a class data sharing archive that was made with a
	// larger one.
	jvm := exec.CommandContext(ctx, java.Tool("java"), append(toolchain.JVMOptions(), "-Xshare:dump", "-Xmx512m",
		"-XX:SharedClassListFile="+list, "-XX:SharedArchiveFile="+FileName, "-cp", toolchain.ClassPath(classPath))...)
	jvm.Dir = dir
	output, err := jvm.CombinedOutput()
	if err != nil && jvm.ProcessState.ExitCode() == 1 { // the JVM itself refused, and was not killed by a signal, say
		return fmt.Errorf("%w; its output ends with %q", errRefused, output[max(0, len(output)-maxOutput):])
	}
	if err != nil {
		return fmt.Errorf("archive Hadoop's classes with %s: %w", jvm.Path, err)
	}
	return durable.Sync(filepath.Join(dir, FileName)) // a JVM would not detect an archive torn by a power cut
}

// Package adapter holds the Java source that connects Hadoop's classes to Tusk, and compiles it on first use. The
// source is in src, and src/tusk/mapreduce/package-info.java describes it.
package adapter

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tusk/tusk/cmd/internal/javajob/toolchain"
)

//go:embed src
var embedded embed.FS

// JarName is the file name of the compiled adapter.
const JarName = "tusk-mapreduce.jar"

// Build returns the path of the adapter's jar, compiled against the toolchain's Hadoop. The jar is cached.
func Build(ctx context.Context, tools toolchain.Toolchain) (string, error) {
	source, _ := fs.Sub(embedded, "src")
	digest := sha256.New()
	if err := writeJar(zip.NewWriter(digest), source); err != nil {
		return "", err
	}
	key, err := toolchain.Key(string(digest.Sum(nil)), tools.Jars)
	if err != nil {
		return "", err
	}
	dir, err := toolchain.Cached("adapter-"+key, func(dir string) error {
		classes := filepath.Join(dir, "classes")
		defer os.RemoveAll(classes)
		if err := compile(ctx, tools, source, classes); err != nil {
			return err
		}
		jar, err := os.Create(filepath.Join(dir, JarName))
		if err != nil {
			return err
		}
		return errors.Join(writeJar(zip.NewWriter(jar), os.DirFS(classes)), jar.Sync(), jar.Close())
	})
	return filepath.Join(dir, JarName), err
}

func writeJar(jar *zip.Writer, content fs.FS) error {
	return errors.Join(jar.AddFS(content), jar.Close())
}

// compile leaves in dir the classes that source compiles to, and its other files.
func compile(ctx context.Context, tools toolchain.Toolchain, source fs.FS, dir string) error {
	javac := tools.Java.Tool("javac")
	if _, err := os.Stat(javac); err != nil {
		return fmt.Errorf("%s has no javac, which submitting a Java job needs; install a JDK", tools.Java.Home)
	}
	if err := os.CopyFS(dir, source); err != nil {
		return err
	}
	var files []string
	_ = fs.WalkDir(source, ".", func(name string, _ fs.DirEntry, _ error) error { // embedded files cannot fail
		if strings.HasSuffix(name, ".java") {
			files = append(files, name)
		}
		return nil
	})
	args := []string{"-proc:none", "-nowarn", "-encoding", "UTF-8", "-d", ".", "-cp", toolchain.ClassPath(tools.Jars)}
	if tools.Java.Release > 8 { // compile for Java 8, so that the adapter runs wherever Hadoop's classes do
		args = append(args, "--release", "8")
	}
	cmd := exec.CommandContext(ctx, javac, append(args, files...)...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		const format = "compile Tusk's adapter for Hadoop: %w; it needs Hadoop 3.3 or later, and a JDK that runs it\n%.2000s"
		return fmt.Errorf(format, err, output)
	}
	for _, name := range files {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// Install puts the adapter into a directory for HADOOP_CONF_DIR. Hadoop's launcher has that directory on its class path
// but not the jars in it, so the directory gets the loose classes, and also the jar, which jobs take to the workers.
func Install(jar, dir string) error {
	r, err := zip.OpenReader(jar)
	if err != nil {
		return err
	}
	defer r.Close()
	content, err := os.ReadFile(jar)
	if err := errors.Join(err, Uninstall(dir)); err != nil {
		return err
	}
	return errors.Join(os.CopyFS(dir, r), os.WriteFile(filepath.Join(dir, JarName), content, 0o644))
}

// Uninstall removes what Install put into dir, if anything.
func Uninstall(dir string) error {
	const service = "META-INF/services/org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider"
	if _, err := os.Stat(filepath.Join(dir, JarName)); err != nil {
		return nil
	}
	var errs []error
	for _, name := range []string{service, "tusk/mapreduce", JarName} {
		errs = append(errs, os.RemoveAll(filepath.Join(dir, name)))
	}
	return errors.Join(errs...)
}

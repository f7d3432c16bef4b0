package driver

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/hdfs/fspath"
	"github.com/tusk/tusk/internal/mapred/distcache"
	"github.com/tusk/tusk/proto/jobpb"
)

// maxClassesBytes limits the size of a directory on the driver's class path, because it is packed into a jar in memory.
const maxClassesBytes = 256 << 20

// addFiles adds to spec the files that each attempt finds in its working directory, and the class path among them.
func addFiles(ctx context.Context, files *client.Client, s submission, spec *jobpb.JobSpec, notes io.Writer) error {
	inCluster := func(file, name string) string { return "hdfs://" + file + "#" + name }
	dir := spec.GetUploadDir()
	list := distcache.List{
		Files: []string{"hdfs://" + path.Join(dir, "job.xml"), "hdfs://" + path.Join(dir, "job.split")},
		Data:  map[string][]byte{},
	}
	var classPath []string
	if jar := s.first("jar").Text(0); jar != "" {
		list.Files, classPath = append(list.Files, inCluster(jar, "job.jar")), append(classPath, "job.jar")
		nested, err := hasNestedClasses(ctx, files, jar)
		if err != nil {
			return fmt.Errorf("the job's jar: %w", err)
		}
		if nested {
			list.Archives = append(list.Archives, inCluster(jar, "job.jar.d"))
			classPath = append(classPath, "job.jar.d/classes", "job.jar.d/lib/*")
		}
	}
	for i, row := range s["classes"] {
		name := fmt.Sprintf("job-%d.jar", i)
		if err := addClasses(&list, row.Text(0), name); err != nil {
			return err
		}
		classPath = append(classPath, name)
	}
	for kind, refs := range map[string]*[]string{"file": &list.Files, "archive": &list.Archives} {
		for _, row := range s[kind] {
			*refs = append(*refs, inCluster(row.Text(0), row.Text(1)))
		}
	}
	for _, row := range slices.Concat(s["file"], s["archive"]) {
		if row.Bool(2) {
			classPath = append(classPath, row.Text(1))
		}
	}
	// As on YARN, the working directory and the jars in it are on the class path too.
	classPath = append(classPath, ".", "*")
	first, last := []string{librariesName + "/*"}, classPath
	if jobsClassesFirst := s.first("adapter").Bool(2); jobsClassesFirst {
		first, last = last, first
	}
	spec.Java.ClassPath = slices.Concat(first, last)

	if err := list.Upload(ctx, files, spec); err != nil {
		return err
	}
	libraries, err := uploadLibraries(ctx, files, s.libraries(ctx, notes), dir)
	spec.Files = append(spec.Files, libraries)
	return err
}

// hasNestedClasses reports whether a jar in the cluster has a directory lib or classes, which Hadoop unpacks.
func hasNestedClasses(ctx context.Context, files *client.Client, jar string) (bool, error) {
	f, err := files.Open(ctx, jar)
	if err != nil {
		return false, err
	}
	defer f.Close()
	r, err := zip.NewReader(f, f.Info().Size())
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(r.File, func(entry *zip.File) bool {
		return strings.HasPrefix(entry.Name, "lib/") || strings.HasPrefix(entry.Name, "classes/")
	}), nil
}

// addClasses adds an entry of the driver's class path to list, as a jar called name.
func addClasses(list *distcache.List, entry, name string) error {
	info, err := os.Stat(entry)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		list.Files = append(list.Files, entry+"#"+name)
		return nil
	}
	current, err := filepath.EvalSymlinks(".")
	if err == nil {
		current, err = filepath.Abs(current)
	}
	if err != nil {
		return err
	}
	// Pack only the class files if the entry contains the current directory, as with "java -cp .", because such a
	// directory holds the user's data and other files too.
	list.Data[name], err = packClasses(entry, fspath.Within(current, entry))
	return err
}

// packClasses returns a jar of the files in dir, or of only its class files. It skips hidden files and directories.
func packClasses(dir string, onlyClasses bool) ([]byte, error) {
	var packed bytes.Buffer
	jar, tree := zip.NewWriter(&packed), os.DirFS(dir)
	left := int64(maxClassesBytes)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil && !errors.Is(err, fs.ErrPermission):
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil, hidden, !entry.Type().IsRegular(), onlyClasses && path.Ext(name) != ".class":
			return nil
		}
		if entry.Name() == delegation.TokenFileName { // the user's token outlives the job, so no task may get it
			return nil
		}
		f, err := tree.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		w, err := jar.Create(name)
		if err != nil {
			return err
		}
		n, err := io.Copy(w, io.LimitReader(f, left+1))
		if left -= n; left < 0 {
			return errcode.Limit.Errorf("it has over %d bytes; put the job's classes in a jar", maxClassesBytes)
		}
		return err
	})
	if err := errors.Join(err, jar.Close()); err != nil {
		return nil, fmt.Errorf("pack the job's classes in %s: %w", dir, err)
	}
	return packed.Bytes(), nil
}

package driver

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/javajob/adapter"
	"github.com/tusk/tusk/cmd/internal/javajob/classdata"
	"github.com/tusk/tusk/cmd/internal/javajob/toolchain"
	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/sysinfo"
	"github.com/tusk/tusk/internal/mapred/distcache/archive"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// librariesName is the directory, in an attempt's working directory, that holds the adapter and Hadoop's jars.
	librariesName = "tusk-libraries"
	// librariesCache is the directory, under a user's home directory in the cluster, that caches the archives of Hadoop's
	// jars which that user's jobs ship to the workers.
	librariesCache = ".tusk/java"
	// keepLibraries is how long an archive of Hadoop's jars stays in librariesCache after the last job that used it was
	// submitted.
	keepLibraries = 30 * 24 * time.Hour
)

// libraries returns the local paths of the files that the job's tasks need in order to run Hadoop: the adapter's jar,
// the other jars of the driver's class path, and last their class data sharing archive, if there is one.
func (s submission) libraries(ctx context.Context, notes io.Writer) []string {
	jars := []string{s.first("adapter").Text(0)}
	if info, err := os.Stat(jars[0]); err == nil && info.IsDir() { // the adapter is unpacked here, with its jar inside
		jars[0] = filepath.Join(jars[0], adapter.JarName)
	}
	for _, row := range s["library"] {
		jars = append(jars, row.Text(0))
	}
	java, err := sysinfo.FindJava()
	if err != nil { // the driver may run on an IDE's own Java; do without a class data sharing archive
		return jars
	}
	var paths []string
	for i, jar := range jars {
		paths = append(paths, path.Join(librariesName, packedName(i, jar)))
	}
	if classes := classdata.ForTasks(ctx, java, jars, paths, notes); classes != "" {
		return append(jars, classes)
	}
	return jars
}

// packedName returns the name that a library has on a worker. A jar's name gets a number, so that the names sort in the
// order of the class path.
func packedName(index int, library string) string {
	if filepath.Base(library) == classdata.FileName {
		return classdata.FileName
	}
	return fmt.Sprintf("%04d-%s.jar", index, strings.TrimSuffix(filepath.Base(library), ".jar"))
}

// uploadLibraries returns an archive of jars in the cluster. Hadoop's jars are far larger than a job, so the archive is
// kept in the user's home directory under its digest, and uploaded only once. A user who cannot have a home directory
// uploads it to dir for each job.
func uploadLibraries(ctx context.Context, files *client.Client, jars []string, dir string) (*jobpb.JobFile, error) {
	file, err := describeLibraries(jars)
	if err != nil {
		return nil, err
	}
	cache, err := files.Abs(librariesCache)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%x.tar", file.GetSha256())
	cached := path.Join(cache, name)
	if info, err := files.Stat(ctx, cached); err == nil && info.Size() == file.GetSize() {
		if file.Path = cached; time.Since(info.ModTime()) < keepLibraries/30 {
			return file, nil
		}
		return file, files.Chtimes(ctx, cached, time.Now(), time.Now())
	}

	file.Path = path.Join(dir, name)
	w, err := files.Create(ctx, file.GetPath(), client.CreateOptions{Perm: 0o600})
	if err != nil {
		return nil, err
	}
	defer w.Abort()
	if err := packLibraries(w, jars); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	// The move fails if another driver has cached the same archive meanwhile. The job then uses the copy just uploaded.
	if files.MkdirAll(ctx, cache, 0o755) == nil && files.Move(ctx, file.GetPath(), cached) == nil {
		file.Path = cached
		evictLibraries(ctx, files, cache)
	}
	return file, nil
}

// evictLibraries removes the cached archives of jars that no recent job has used. It ignores errors, since its next
// call tries again.
func evictLibraries(ctx context.Context, files *client.Client, cache string) {
	for info, err := range files.List(ctx, cache) {
		if err == nil && path.Ext(info.Name()) == ".tar" && time.Since(info.ModTime()) > keepLibraries {
			_ = files.Purge(ctx, info.Path())
		}
	}
}

// describeLibraries returns the digest and size of the tar archive of jars. It keeps both in the local cache, so that
// the jars are not read again for each job.
func describeLibraries(jars []string) (*jobpb.JobFile, error) {
	const recordName = "archive"
	key, err := toolchain.Key("", jars)
	if err != nil {
		return nil, err
	}
	dir, err := toolchain.Cached("libraries-"+key, func(dir string) error {
		digest, size := sha256.New(), byteCounter(0)
		if err := packLibraries(io.MultiWriter(digest, &size), jars); err != nil {
			return err
		}
		record, err := proto.Marshal(&jobpb.JobFile{Sha256: digest.Sum(nil), Size: int64(size)})
		if err != nil {
			return err
		}
		return durable.WriteFile(filepath.Join(dir, recordName), record)
	})
	if err != nil {
		return nil, err
	}
	record, err := os.ReadFile(filepath.Join(dir, recordName))
	if err != nil {
		return nil, err
	}
	file := &jobpb.JobFile{}
	err = proto.Unmarshal(record, file)
	file.Name, file.Archive = librariesName, archive.Tar
	return file, err
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// packLibraries writes a tar archive whose bytes depend only on the jars' names, order and contents.
func packLibraries(w io.Writer, jars []string) error {
	packer := tar.NewWriter(w)
	for i, jar := range jars {
		if err := packFile(packer, packedName(i, jar), jar); err != nil {
			return err
		}
	}
	return packer.Close()
}

func packFile(packer *tar.Writer, name, source string) error {
	f, err := os.Open(source)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := packer.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o644}); err != nil {
		return err
	}
	_, err = io.Copy(packer, f)
	return err
}

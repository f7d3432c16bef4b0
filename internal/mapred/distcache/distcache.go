// Package distcache is the submitter's side of the distributed cache: it puts a job's binary, files and archives
// where the tasktrackers can fetch them.
//
// Local files are copied into the job's upload directory. Files that are already in the cluster stay where they
// are. In both cases the job's specification records each file's digest.
package distcache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/config"
	"github.com/tusk/tusk/internal/mapred/distcache/archive"
	"github.com/tusk/tusk/proto/jobpb"
)

// A List names the binary, files, archives and data that are shipped with a job. mr.Options describes the fields.
type List struct {
	Binary          string
	Files, Archives []string
	Data            map[string][]byte
}

// Empty reports whether the list has nothing to ship.
func (l List) Empty() bool { return l.Binary == "" && len(l.Files)+len(l.Archives)+len(l.Data) == 0 }

// An item is one thing to ship: a file, an archive, or a directory that is shipped as an archive.
type item struct {
	name, archive string
	source        string // the item's URI; "" for in-memory contents from List.Data
	stored        string // the item's path in the cluster, if it needs no upload
	write         func(io.Writer) error
}

func (it item) same(other item) bool {
	return it.name == other.name && it.archive == other.archive && it.source == other.source
}

// items resolves and validates the list's files, archives and data. files is nil for a local run.
func (l List) items(ctx context.Context, files *client.Client) (items []item, err error) {
	for i, ref := range slices.Concat(l.Files, l.Archives) {
		if ref == "" || ref[0] == '#' { // an empty path would ship the whole current directory
			const message = "a job file has an empty path; look for a stray comma, or a variable that is not set"
			return nil, errcode.Invalid.Errorf(message)
		}
		it, err := locate(ctx, files, ref, i >= len(l.Files))
		if err != nil {
			return nil, fmt.Errorf("job file %s: %w", ref, err)
		}
		if !slices.ContainsFunc(items, it.same) {
			items = append(items, it)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.Data)) {
		items = append(items, item{name: name, write: func(w io.Writer) error {
			_, err := io.Copy(w, bytes.NewReader(l.Data[name]))
			return err
		}})
	}
	taken := map[string]bool{}
	for _, it := range items {
		if taken[it.name] || it.name == "." || !filepath.IsLocal(it.name) || strings.Contains(it.name, "/") {
			return nil, errcode.Invalid.Errorf("job file %q needs a plain name of its own; add #NAME to its path", it.name)
		}
		taken[it.name] = true
	}
	return items, nil
}

func locate(ctx context.Context, files *client.Client, ref string, packed bool) (it item, err error) {
	ref, name, named := strings.Cut(ref, "#")
	var root fs.FS
	switch scheme, _, rest := config.SplitURI(ref); {
	case scheme == "hdfs" && files != nil:
		ref, err = files.Abs(ref)
		root, it.stored, it.source = files.FS(ctx), ref, "hdfs://"+ref
	case scheme == "" || scheme == "file":
		ref, err = filepath.Abs(rest)
		root, it.source = os.DirFS("/"), "file://"+ref
	default:
		err = errcode.Unsupported.Errorf("only a local path will do or, on a cluster, an hdfs:// one")
	}
	if err != nil {
		return it, err
	}
	if it.name = name; !named {
		it.name = path.Base(ref)
	}
	info, err := fs.Stat(root, ref[1:])
	switch {
	case err != nil:
		return it, errors.Unwrap(err) // the path is dropped from the error, because the caller adds it
	case info.IsDir():
		it.archive, it.stored, it.write = archive.Tar, "", tarOf(root, ref[1:])
		return it, nil
	case packed:
		it.archive, err = archive.Kind(ref)
	}
	it.write = copyOf(root, ref[1:])
	return it, err
}

func copyOf(root fs.FS, name string) func(io.Writer) error {
	return func(w io.Writer) error {
		f, err := root.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(w, f)
		return err
	}
}

// Upload copies the list's local files into spec's upload directory, and records the binary and every file in spec.
func (l List) Upload(ctx context.Context, files *client.Client, spec *jobpb.JobSpec) error {
	items, err := l.items(ctx, files)
	if err != nil {
		return err
	}
	if l.Binary != "" {
		binary, platform, err := l.binary(ctx)
		if err != nil {
			return err
		}
		spec.Platform = platform
		if spec.Binary, err = binary.upload(ctx, files, path.Join(spec.GetUploadDir(), "binary")); err != nil {
			return err
		}
	}
	for i, it := range items {
		f, err := it.upload(ctx, files, path.Join(spec.GetUploadDir(), strconv.Itoa(i)))
		if err != nil {
			return fmt.Errorf("job file %s: %w", it.name, err)
		}
		spec.Files = append(spec.Files, f)
	}
	return nil
}

func (it item) upload(ctx context.Context, files *client.Client, to string) (*jobpb.JobFile, error) {
	d := &digest{Hash: sha256.New()}
	var err error
	if it.stored != "" {
		to, err = it.stored, it.write(d)
	} else {
		w, createErr := files.Create(ctx, to, client.CreateOptions{Perm: 0o600})
		if createErr != nil {
			return nil, createErr
		}
		defer w.Abort()
		if err = it.write(io.MultiWriter(w, d)); err == nil {
			err = w.Close()
		}
	}
	return &jobpb.JobFile{Name: it.name, Path: to, Sha256: d.Sum(nil), Size: d.size, Archive: it.archive}, err
}

type digest struct {
	hash.Hash
	size int64
}

func (d *digest) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.Hash.Write(p)
}

func (it item) place(dst string) error {
	file := dst
	if it.archive != "" {
		file += ".packed"
		defer os.Remove(file)
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, archive.FileMode)
	if err != nil {
		return err
	}
	if err := errors.Join(it.write(f), archive.CloseForExec(f)); err != nil || it.archive == "" {
		return err
	}
	_, err = archive.Unpack(file, it.archive, dst)
	return err
}

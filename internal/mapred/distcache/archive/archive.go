// Package archive unpacks the archives that are shipped with a job, copies a job's files, and detects whether those
// files have been changed.
//
// Unpack never writes outside the target directory, whatever names and links an archive holds. Unpacked files are
// read-only, because attempts share them.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
)

// The kinds of archive.
const (
	Zip     = "zip"
	Tar     = "tar"
	TarGzip = "tar.gz"
)

// FileMode is the mode of every file that is shipped with a job, as in Hadoop. All files are executable because any
// of them may be a script, and zip files often lose the execute bits.
const FileMode = 0o555

// Limits on what one archive unpacks to.
const (
	maxBytes   = 16 << 30
	maxEntries = 1_000_000
	maxLink    = 4096
)

// Kind returns the kind of an archive, going by the suffix of its name.
func Kind(name string) (string, error) {
	kinds := map[string]string{".zip": Zip, ".jar": Zip, ".tar": Tar, ".tar.gz": TarGzip, ".tgz": TarGzip}
	for suffix, kind := range kinds {
		if strings.HasSuffix(strings.ToLower(name), suffix) {
			return kind, nil
		}
	}
	return "", errcode.Invalid.Errorf("archive %s must end in .zip, .jar, .tar, .tar.gz or .tgz", name)
}

// Unpack extracts the archive at path into the new directory dir, and returns the total size of its files. After an
// error the caller must remove dir.
func Unpack(path, kind, dir string) (size int64, err error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return 0, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	u := &unpacker{root: root}
	if kind == Zip {
		err = u.zip(path)
	} else {
		err = u.tar(path, kind == TarGzip)
	}
	return u.bytes, err
}

type unpacker struct {
	root           *os.Root
	bytes, entries int64
}

// An entry is one member of an archive: a directory, a symbolic link or a file, according to mode. An entry that
// has a link but is not a symbolic link is a hard link.
type entry struct {
	name, link string
	mode       fs.FileMode
	size       int64
	data       io.Reader
}

func (u *unpacker) zip(path string) error {
	z, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer z.Close()
	for _, f := range z.File {
		data, err := f.Open()
		if err != nil {
			return err
		}
		e := entry{name: f.Name, mode: f.Mode(), size: f.FileInfo().Size(), data: data}
		if e.mode&fs.ModeSymlink != 0 {
			var link []byte
			link, err = io.ReadAll(io.LimitReader(data, maxLink))
			e.link = string(link)
		}
		if err := errors.Join(err, u.add(e), data.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) tar(path string, compressed bool) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	var src io.Reader = bufio.NewReader(f)
	if compressed {
		if src, err = gzip.NewReader(src); err != nil {
			return err
		}
	}
	for r := tar.NewReader(src); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, src) // read to the end, so that gzip verifies its checksum
			return err
		}
		if err == nil && h.Typeflag != tar.TypeXGlobalHeader {
			err = u.add(entry{name: h.Name, link: h.Linkname, mode: h.FileInfo().Mode(), size: h.Size, data: r})
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) add(e entry) error {
	if !filepath.IsLocal(e.name) {
		return errcode.Invalid.Errorf("entry %q lies outside the archive's directory", e.name)
	}
	if u.entries++; u.entries > maxEntries || e.size < 0 || e.size > maxBytes-u.bytes {
		return errcode.Limit.Errorf("it unpacks to more than %d GiB or %d entries", maxBytes>>30, maxEntries)
	}
	u.bytes += e.size
	if err := u.write(filepath.Clean(e.name), e); err != nil {
		return fmt.Errorf("entry %q: %w", e.name, err)
	}
	return nil
}

func (u *unpacker) write(name string, e entry) error {
	if e.mode.IsDir() {
		return u.root.MkdirAll(name, 0o755)
	}
	if err := u.root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	// A later entry replaces an earlier entry of the same name. If Remove fails, the create below
	// reports the error.
	_ = u.root.Remove(name)
	switch {
	case e.mode&fs.ModeSymlink != 0:
		return u.root.Symlink(e.link, name) // any target is safe, because os.Root never follows a link out of the root
	case e.link != "":
		return u.root.Link(e.link, name)
	case !e.mode.IsRegular():
		return nil
	}
	f, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, FileMode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, e.data)
	return errors.Join(err, CloseForExec(f))
}

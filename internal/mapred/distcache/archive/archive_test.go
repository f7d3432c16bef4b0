package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func unpack(t *testing.T, outer, name string, data []byte) (int64, error) {
	path := filepath.Join(t.TempDir(), name)
	kind, err := Kind(name)
	if err := errors.Join(err, os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
	return Unpack(path, kind, filepath.Join(outer, "dir"))
}

func TestEveryKindUnpacks(t *testing.T) {
	tree := fstest.MapFS{"bin/run": {Data: []byte("text"), Mode: 0o755}}
	var zipped, tarred, gzipped bytes.Buffer
	z, w, g := zip.NewWriter(&zipped), tar.NewWriter(&tarred), gzip.NewWriter(&gzipped)
	err := errors.Join(z.AddFS(tree), z.Close(), w.AddFS(tree), w.Close())
	if _, gzipErr := g.Write(tarred.Bytes()); errors.Join(err, gzipErr, g.Close()) != nil {
		t.Fatal(err, gzipErr)
	}
	for name, data := range map[string][]byte{"a.ZIP": zipped.Bytes(), "a.tar": tarred.Bytes(), "a.tgz": gzipped.Bytes()} {
		outer := t.TempDir()
		size, err := unpack(t, outer, name, data)
		info, statErr := os.Stat(filepath.Join(outer, "dir/bin/run"))
		if errors.Join(err, statErr) != nil || size != 4 || info.Size() != 4 || info.Mode()&0o700 != 0o500 {
			t.Errorf("%s: %d bytes, %v, %v, %v", name, size, info, err, statErr)
		}
	}
}

func TestNothingLandsOutsideTheDirectory(t *testing.T) {
	outer := t.TempDir()
	for name, headers := range map[string][]tar.Header{
		"a parent":         {{Name: "../escaped"}},
		"an absolute path": {{Name: outer + "/escaped"}},
		"a symbolic link":  {{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "up/escaped"}},
		"an absolute link": {{Name: "up", Typeflag: tar.TypeSymlink, Linkname: outer}, {Name: "up/escaped"}},
		"a hard link":      {{Name: "in", Typeflag: tar.TypeLink, Linkname: ".."}},
		"a huge file":      {{Name: "huge", Size: maxBytes + 1}},
	} {
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		for _, h := range headers {
			if err := w.WriteHeader(&h); err != nil {
				t.Fatal(err)
			}
		}
		_, err := unpack(t, outer, "a.tar", data.Bytes())
		_ = os.RemoveAll(filepath.Join(outer, "dir"))
		if left, _ := os.ReadDir(outer); err == nil || len(left) > 0 {
			t.Errorf("%s: got %v, and %v outside", name, err, left)
		}
	}
}

package replicastore

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/proto/fspb"
)

// The block that most tests use, and its files on the volume /a.
const (
	blockID  = 7
	dataPath = "/a/blocks/00/blk_7"
	sumsPath = dataPath + ".crc"
)

var spec = Spec{ID: blockID, Stamp: 1, Index: 10, Checksum: checksum.CRC32C}

func tryOpen(fsys vfs.FS, dirs ...string) (*Store, error) {
	if dirs == nil {
		dirs = []string{"/a"}
	}
	return Open(Config{FS: fsys, Dirs: dirs, Log: slog.New(slog.DiscardHandler)})
}

func openStore(t testing.TB, fsys vfs.FS, dirs ...string) *Store {
	t.Helper()
	s, err := tryOpen(fsys, dirs...)
	check(t, err)
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t testing.TB, err error, kind errcode.Kind) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want kind %q", err, kind)
	}
}

// sample returns the same n bytes every time.
func sample(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// part returns the write of data[from:to].
func part(data []byte, from, to int) Write {
	return Write{Offset: int64(from), Data: data[from:to], Sums: checksum.CRC32C.Append(nil, data[from:to]), Checksum: checksum.CRC32C}
}

func create(t testing.TB, s *Store, spec Spec, data []byte) *Writer {
	t.Helper()
	w, err := s.Create(spec)
	check(t, err)
	check(t, w.Write(part(data, 0, len(data))))
	return w
}

func put(t testing.TB, s *Store, spec Spec, data []byte) {
	t.Helper()
	check(t, create(t, s, spec, data).Finish(int64(len(data))))
}

func copyIn(s *Store, spec Spec, data []byte) error {
	c, err := s.Receive(spec, int64(len(data)), true)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Write(part(data, 0, len(data))); err != nil {
		return err
	}
	return c.Finish(int64(len(data)))
}

func tombstone(s *Store, index uint64) error {
	return s.Delete([]*fspb.Tombstone{{BlockId: blockID, Index: index}})
}

func readAll(t testing.TB, s *Store) ([]byte, error) {
	r, err := s.Read(&fspb.Block{Id: blockID})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, r.end.Length)
	_, err = io.ReadFull(r.Stream(t.Context(), Unthrottled), data)
	return data, err
}

func wantBytes(t testing.TB, s *Store, want []byte) {
	t.Helper()
	got, err := readAll(t, s)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("the block has %d bytes that are not the %d wanted", len(got), len(want))
	}
}

func flip(at int) func([]byte) []byte {
	return func(b []byte) []byte {
		b[at] ^= 1
		return b
	}
}

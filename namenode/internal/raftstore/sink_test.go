package raftstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
)

func TestSnapshotIsSyncedAsItGrows(t *testing.T) {
	w := sink{SnapshotSink: &raft.DiscardSnapshotSink{}, dir: t.TempDir()} // a sync fails here, since there is no file
	half := make([]byte, syncEvery/2)
	for i, want := range []error{nil, fs.ErrNotExist, nil, fs.ErrNotExist} {
		if _, err := w.Write(half); !errors.Is(err, want) {
			t.Errorf("write %d gave error %v, want %v", i, err, want)
		}
	}
}

// A brokenSink fails as Raft's does on a full disk.
type brokenSink struct{ raft.SnapshotSink }

func (brokenSink) Close() error  { return os.ErrInvalid }
func (brokenSink) Cancel() error { return os.ErrInvalid }

func TestAFailedSnapshotLeavesNothing(t *testing.T) {
	for name, end := range map[string]func(*sink) error{"close": (*sink).Close, "cancel": (*sink).Cancel} {
		w := &sink{SnapshotSink: brokenSink{}, dir: t.TempDir(), store: &Snapshots{}}
		check(t, os.WriteFile(filepath.Join(w.dir, dataFile), nil, 0o600))
		err := end(w)
		if _, left := os.Stat(w.dir); err == nil || left == nil {
			t.Errorf("%s gave %v, and its directory %v", name, err, left)
		}
	}
}

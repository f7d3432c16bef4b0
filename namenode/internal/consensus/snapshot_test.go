package consensus

import (
	"errors"
	"io"
	"testing"
)

func TestSnapshotIsSyncedAsItGrows(t *testing.T) {
	failure := errors.New("the disk failed")
	w := syncingWriter{to: io.Discard, sync: func() error { return failure }}
	half := make([]byte, syncEvery/2)
	for i, want := range []error{nil, failure, nil, failure} {
		if _, err := w.Write(half); !errors.Is(err, want) {
			t.Errorf("write %d gave error %v, want %v", i, err, want)
		}
	}
}

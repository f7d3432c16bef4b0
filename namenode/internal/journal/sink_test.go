package journal

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"
)

func TestSnapshotIsSyncedAsItGrows(t *testing.T) {
	failure := errors.New("the disk failed")
	w := sink{SnapshotSink: &raft.DiscardSnapshotSink{}, sync: func() error { return failure }}
	half := make([]byte, syncEvery/2)
	for i, want := range []error{nil, failure, nil, failure} {
		if _, err := w.Write(half); !errors.Is(err, want) {
			t.Errorf("write %d gave error %v, want %v", i, err, want)
		}
	}
}

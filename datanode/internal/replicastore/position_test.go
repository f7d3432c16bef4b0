package replicastore

import (
	"context"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/datanode/internal/vfs/memfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func TestThePositionOnlyAdvancesAndOutlivesAVolume(t *testing.T) {
	fsys, latest := memfs.New(), &fspb.Position{Timeline: 2, TimelineId: 77, Index: 20}
	s := openStore(t, fsys, "/a", "/b")
	put(t, s, spec, sample(10))
	s.AdvancePosition(latest)
	s.AdvancePosition(&fspb.Position{Timeline: 1, TimelineId: 66, Index: 10}) // from a leader that has been deposed
	s.AdvancePosition(nil)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	s.SavePositions(stopped)

	fsys = fsys.CutPower(nil)
	fsys.Tamper("/a/position", flip(10))
	s = openStore(t, fsys, "/a", "/b")
	if !proto.Equal(s.Position(), latest) || s.ReplicaIndex() != spec.Index {
		t.Errorf("the position is %v, and the replicas' index %d", s.Position(), s.ReplicaIndex())
	}

	fsys = fsys.Kill()
	fsys.Tamper("/a/position", func([]byte) []byte { return encodeRecord(positionMagic, positionVersion+1, nil) })
	_, err := tryOpen(fsys, "/a", "/b")
	wantKind(t, err, errcode.Unsupported)
}

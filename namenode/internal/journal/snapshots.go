package journal

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/durable"
	"github.com/tusk/tusk/internal/fault"
)

// SnapshotsDir is where Raft keeps snapshots, within a namenode's folder.
const SnapshotsDir = "snapshots"

// Snapshots is a raft.SnapshotStore that keeps the latest. Raft checksums the data
// of a snapshot but not its description, so the data starts with a sum of that.
type Snapshots struct {
	// Damage gets a token, if it has room, each time that damage is met.
	Damage chan struct{}

	dir   string
	files *raft.FileSnapshotStore
}

// OpenSnapshots opens those of a namenode's folder, and deletes any that a crash
// left unfinished.
func OpenSnapshots(folder string, log hclog.Logger) (*Snapshots, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(folder, 1, log)
	if err != nil {
		return nil, err
	}
	s := &Snapshots{Damage: make(chan struct{}, 1), dir: filepath.Join(folder, SnapshotsDir), files: files}
	entries, err := os.ReadDir(s.dir)
	for _, e := range entries {
		if filepath.Ext(e.Name()) == unfinished {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, e.Name())))
		}
	}
	return s, errors.Join(err, durable.SyncDir(folder))
}

func metaSum(m *raft.SnapshotMeta) []byte {
	return sum(raft.EncodeConfiguration(m.Configuration), uint64(m.Version), m.Index, m.Term, m.ConfigurationIndex)
}

// List checks the descriptions that it returns, but not their data.
func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) {
	all, err := s.files.List()
	for _, meta := range all {
		f, err := os.Open(filepath.Join(s.dir, meta.ID, dataFile))
		if err != nil {
			return nil, s.damaged(meta.ID, err)
		}
		info, err := f.Stat()
		if err == nil && info.Size() != meta.Size {
			err = errors.New("its length has changed")
		}
		if err := errors.Join(err, describes(f, meta), f.Close()); err != nil {
			return nil, s.damaged(meta.ID, err)
		}
	}
	return all, err
}

func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, data, err := s.files.Open(id)
	if err != nil {
		return nil, nil, s.damaged(id, err)
	}
	if err := describes(data, meta); err != nil {
		return nil, nil, errors.Join(s.damaged(id, err), data.Close())
	}
	return meta, data, nil
}

// describes takes the sum from the start of data, and out of meta's size.
func describes(data io.Reader, meta *raft.SnapshotMeta) error {
	stored := make([]byte, crc32.Size)
	if _, err := io.ReadFull(data, stored); err != nil {
		return err
	}
	if meta.Size -= crc32.Size; !bytes.Equal(stored, metaSum(meta)) {
		return errors.New("its description fails its checksum")
	}
	return nil
}

// Verify reads the latest snapshot, if there is one.
func (s *Snapshots) Verify() error {
	all, err := s.List()
	if err != nil || len(all) == 0 {
		return err
	}
	_, data, err := s.Open(all[0].ID)
	if err != nil {
		return err
	}
	return data.Close()
}

func (s *Snapshots) damaged(id string, cause error) error {
	select {
	case s.Damage <- struct{}{}:
	default:
	}
	return fault.Corrupt.Errorf("snapshot %s is damaged: %v", filepath.Join(s.dir, id), cause)
}

package raftstore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
)

// SnapshotsDir is where Raft keeps snapshots, within a namenode's directory.
const SnapshotsDir = "snapshots"

// These are as Raft names them.
const (
	metaFile   = "meta.json"
	dataFile   = "state.bin"
	unfinished = ".tmp"
)

// Snapshots is a raft.SnapshotStore that keeps the latest. Raft checksums the data
// of a snapshot but not its description, so the data starts with a sum of that.
//
// It remembers which is the latest. Raft would look each time, and take one that it
// cannot read at that moment for none.
type Snapshots struct {
	// Damage gets a token, if it has room, each time that one cannot be read.
	Damage chan struct{}

	dir   string
	files *raft.FileSnapshotStore

	// closing is held while a snapshot takes the place of the one before.
	closing sync.Mutex

	mu     sync.Mutex
	latest *raft.SnapshotMeta
}

// OpenSnapshots opens those of a namenode's directory, and checks the description of
// the latest. It deletes any that a crash left half made or half deleted.
func OpenSnapshots(directory string, log hclog.Logger) (*Snapshots, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(directory, 1, log)
	if err != nil {
		return nil, err
	}
	s := &Snapshots{Damage: make(chan struct{}, 1), dir: filepath.Join(directory, SnapshotsDir), files: files}
	debris, err := s.findLatest()
	if err != nil {
		return nil, err
	}
	if meta := s.Latest(); meta != nil {
		data, err := s.openData(*meta)
		if err != nil {
			return nil, err
		}
		_ = data.Close() // it was only read
	}
	// A process that was killed may have left names unsynced.
	err = errors.Join(durable.Sync(s.dir), durable.Sync(directory))
	for _, dir := range debris {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return s, err
}

// SalvageSnapshot opens the latest snapshot in dir, or returns nil if there is none.
// It changes nothing, and leaves the data to be checked by the state's own checksums.
func SalvageSnapshot(dir string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s := &Snapshots{dir: dir}
	if _, err := s.findLatest(); err != nil || s.latest == nil {
		return nil, nil, err
	}
	data, err := s.openData(*s.latest)
	if err != nil {
		return nil, nil, err
	}
	return s.latest, data, nil
}

// findLatest offers each whole snapshot, and returns the paths of the rest.
func (s *Snapshots) findLatest() (debris []string, _ error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		dir := filepath.Join(s.dir, e.Name())
		if !e.IsDir() {
			continue
		}
		var meta raft.SnapshotMeta
		switch text, err := os.ReadFile(filepath.Join(dir, metaFile)); {
		case filepath.Ext(dir) == unfinished || errors.Is(err, fs.ErrNotExist) && len(entries) > 1:
			debris = append(debris, dir)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case json.Unmarshal(text, &meta) == nil: // or else the log is seen to lack its start
			s.offer(&meta)
		}
	}
	return debris, nil
}

// offer orders snapshots as Raft does when it chooses which to keep.
func (s *Snapshots) offer(m *raft.SnapshotMeta) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.latest; l == nil || cmp.Or(cmp.Compare(m.Term, l.Term), cmp.Compare(m.Index, l.Index), cmp.Compare(m.ID, l.ID)) > 0 {
		s.latest = m
	}
}

// Latest describes the latest snapshot, or returns nil if there is none.
func (s *Snapshots) Latest() *raft.SnapshotMeta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.Latest(); meta != nil {
		return []*raft.SnapshotMeta{meta}, nil
	}
	return nil, nil
}

func metaSum(m *raft.SnapshotMeta) []byte {
	return sum(raft.EncodeConfiguration(m.Configuration), uint64(m.Version), m.Index, m.Term, m.ConfigurationIndex)
}

// openData checks a snapshot's length and description, and returns the data after that.
func (s *Snapshots) openData(meta raft.SnapshotMeta) (*os.File, error) {
	f, err := os.Open(filepath.Join(s.dir, meta.ID, dataFile))
	if err != nil {
		return nil, s.unreadable(meta.ID, err)
	}
	info, err := f.Stat()
	if err == nil && info.Size() != meta.Size {
		err = errors.New("its length has changed")
	}
	if err := cmp.Or(err, describes(f, &meta)); err != nil {
		return nil, errors.Join(s.unreadable(meta.ID, err), f.Close())
	}
	return f, nil
}

func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, data, err := s.files.Open(id)
	if err != nil && s.replaced(id) {
		return nil, nil, errReplaced
	}
	if err != nil {
		return nil, nil, s.unreadable(id, err)
	}
	if err := describes(data, meta); err != nil {
		return nil, nil, errors.Join(s.unreadable(id, err), data.Close())
	}
	return meta, data, nil
}

var errReplaced = errors.New("a later snapshot has taken its place")

func (s *Snapshots) replaced(id string) bool {
	s.closing.Lock()
	defer s.closing.Unlock()
	latest := s.Latest()
	return latest != nil && latest.ID != id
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
	meta := s.Latest()
	if meta == nil {
		return nil
	}
	_, data, err := s.Open(meta.ID)
	if errors.Is(err, errReplaced) {
		return nil
	}
	if err != nil {
		return err
	}
	return data.Close()
}

func (s *Snapshots) unreadable(id string, cause error) error {
	select {
	case s.Damage <- struct{}{}:
	default:
	}
	if _, system := errors.AsType[syscall.Errno](cause); system && !errors.Is(cause, fs.ErrNotExist) {
		return cause
	}
	return errcode.Corrupt.Errorf("snapshot %s is damaged: %v", filepath.Join(s.dir, id), cause)
}

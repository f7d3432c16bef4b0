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

// The names that raft.FileSnapshotStore uses within a snapshot's directory, and its suffix for a
// directory that is still being written.
const (
	metaFile   = "meta.json"
	dataFile   = "state.bin"
	unfinished = ".tmp"
)

// Snapshots is a raft.SnapshotStore that keeps only the latest snapshot. Raft checksums a
// snapshot's data but not its metadata, so this store starts the data with a checksum of the
// metadata.
//
// The store remembers which snapshot is the latest. Raft's own store lists the directory each time,
// and treats a snapshot that it cannot read at that moment as absent.
type Snapshots struct {
	// Unreadable receives a value, without blocking the sender, each time that a snapshot cannot be
	// read.
	Unreadable chan struct{}

	dir   string
	files *raft.FileSnapshotStore

	// closing is held while a new snapshot replaces the previous one.
	closing sync.Mutex

	mu     sync.Mutex
	latest *raft.SnapshotMeta
}

// OpenSnapshots opens the snapshots in a namenode's directory, and checks the latest snapshot's
// metadata. It deletes any snapshot that a crash left partly written or partly deleted.
func OpenSnapshots(directory string, log hclog.Logger) (*Snapshots, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(directory, 1, log)
	if err != nil {
		return nil, err
	}
	s := &Snapshots{Unreadable: make(chan struct{}, 1), dir: filepath.Join(directory, SnapshotsDir), files: files}
	incomplete, err := s.findLatest()
	if err != nil {
		return nil, err
	}
	if meta := s.Latest(); meta != nil {
		data, err := s.openData(*meta)
		if err != nil {
			return nil, err
		}
		_ = data.Close() // the file was only read
	}
	// A process that was killed may have left directory entries unsynced.
	err = errors.Join(durable.Sync(s.dir), durable.Sync(directory))
	for _, dir := range incomplete {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return s, err
}

// OpenLatestUnchecked opens the latest snapshot in dir for disaster recovery, or returns nil if
// there is none. It modifies nothing, and skips Raft's checksum of the data, whose rows have
// checksums of their own.
func OpenLatestUnchecked(dir string) (*raft.SnapshotMeta, io.ReadCloser, error) {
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

// findLatest sets s.latest from the complete snapshots on disk, and returns the paths of the
// incomplete ones.
func (s *Snapshots) findLatest() (incomplete []string, _ error) {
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
			incomplete = append(incomplete, dir)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		// A snapshot whose metadata cannot be parsed is skipped. If the log needs it, startup
		// notices the gap before the log's first entry.
		case json.Unmarshal(text, &meta) == nil:
			s.noteSnapshot(&meta)
		}
	}
	return incomplete, nil
}

// noteSnapshot makes m the latest snapshot if it is newer than the current one, in the order that
// Raft uses to choose which snapshots to keep.
func (s *Snapshots) noteSnapshot(m *raft.SnapshotMeta) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.latest
	if l == nil || cmp.Or(cmp.Compare(m.Term, l.Term), cmp.Compare(m.Index, l.Index), cmp.Compare(m.ID, l.ID)) > 0 {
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

// openData checks a snapshot's length and the checksum of its metadata, and returns its data file,
// positioned after that checksum.
func (s *Snapshots) openData(meta raft.SnapshotMeta) (*os.File, error) {
	f, err := os.Open(filepath.Join(s.dir, meta.ID, dataFile))
	if err != nil {
		return nil, s.unreadable(meta.ID, err)
	}
	info, err := f.Stat()
	if err == nil && info.Size() != meta.Size {
		err = errors.New("its length has changed")
	}
	if err := cmp.Or(err, checkMeta(f, &meta)); err != nil {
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
	if err := checkMeta(data, meta); err != nil {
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

// checkMeta reads the checksum at the start of a snapshot's data and compares it with meta. It
// subtracts the checksum's length from meta.Size.
func checkMeta(data io.Reader, meta *raft.SnapshotMeta) error {
	stored := make([]byte, crc32.Size)
	if _, err := io.ReadFull(data, stored); err != nil {
		return err
	}
	if meta.Size -= crc32.Size; !bytes.Equal(stored, metaSum(meta)) {
		return errors.New("its description fails its checksum")
	}
	return nil
}

// Verify checks the latest snapshot's checksums, if there is a snapshot.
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
	case s.Unreadable <- struct{}{}:
	default:
	}
	if _, system := errors.AsType[syscall.Errno](cause); system && !errors.Is(cause, fs.ErrNotExist) {
		return cause
	}
	return errcode.Corrupt.Errorf("snapshot %s is damaged: %v", filepath.Join(s.dir, id), cause)
}

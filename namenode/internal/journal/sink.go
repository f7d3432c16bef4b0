package journal

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/durable"
)

const (
	dataFile   = "state.bin" // as Raft names it
	unfinished = ".tmp"
	// syncEvery bounds the unsynced part of a snapshot. Syncing a large one whole
	// would keep the disk from the log, and so stall every change.
	syncEvery = 8 << 20
)

func (s *Snapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, trans raft.Transport) (raft.SnapshotSink, error) {
	inner, err := s.files.Create(version, index, term, members, membersIndex, trans)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(s.dir, inner.ID()+unfinished)
	_, err = inner.Write(metaSum(&raft.SnapshotMeta{Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}))
	// Raft syncs the files that it has just made, but never their names.
	if err := errors.Join(err, durable.SyncDir(dir)); err != nil {
		return nil, errors.Join(err, inner.Cancel())
	}
	return &sink{SnapshotSink: inner, sync: func() error { return syncFile(filepath.Join(dir, dataFile)) }}, nil
}

// A sink calls sync after each syncEvery bytes.
type sink struct {
	raft.SnapshotSink
	sync     func() error
	unsynced int
}

func (s *sink) Write(p []byte) (int, error) {
	n, err := s.SnapshotSink.Write(p)
	if s.unsynced += n; err == nil && s.unsynced >= syncEvery {
		s.unsynced, err = 0, s.sync()
	}
	return n, err
}

// syncFile goes by name, since Raft does not offer its file.
func syncFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

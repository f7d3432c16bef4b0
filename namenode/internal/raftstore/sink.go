package raftstore

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/durable"
)

// syncEvery bounds the unsynced bytes of a snapshot that is being written. Syncing a large snapshot
// all at once would starve the log of disk time, and so stall every write to the namespace.
const syncEvery = 8 << 20

func (s *Snapshots) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, trans raft.Transport,
) (raft.SnapshotSink, error) {
	inner, err := s.files.Create(version, index, term, members, membersIndex, trans)
	if err != nil {
		return nil, err
	}
	meta := &raft.SnapshotMeta{
		ID: inner.ID(), Version: version, Index: index, Term: term,
		Configuration: members, ConfigurationIndex: membersIndex,
	}
	w := &sink{SnapshotSink: inner, dir: filepath.Join(s.dir, meta.ID+unfinished), store: s, meta: meta}
	_, err = inner.Write(metaSum(meta))
	// Raft syncs the files that it has just created, but not the directory that holds them.
	if err := errors.Join(err, durable.Sync(w.dir)); err != nil {
		return nil, errors.Join(err, w.Cancel())
	}
	return w, nil
}

// A sink is a snapshot that is being written. It removes the snapshot's directory after a failure.
// Raft's own sink would leave the directory behind, so on a full disk each attempt would add
// another.
type sink struct {
	raft.SnapshotSink
	dir      string
	store    *Snapshots
	meta     *raft.SnapshotMeta
	unsynced int
}

func (s *sink) Write(p []byte) (int, error) {
	n, err := s.SnapshotSink.Write(p)
	if s.unsynced += n; err == nil && s.unsynced >= syncEvery {
		// Sync the data file by its path, because Raft does not expose its open file.
		s.unsynced, err = 0, durable.Sync(filepath.Join(s.dir, dataFile))
	}
	return n, err
}

func (s *sink) Close() error {
	s.store.closing.Lock()
	defer s.store.closing.Unlock()
	if err := s.SnapshotSink.Close(); err != nil {
		return errors.Join(err, os.RemoveAll(s.dir))
	}
	s.store.noteSnapshot(s.meta)
	return nil
}

func (s *sink) Cancel() error { return errors.Join(s.SnapshotSink.Cancel(), os.RemoveAll(s.dir)) }

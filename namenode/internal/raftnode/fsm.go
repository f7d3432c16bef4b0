package raftnode

import (
	"errors"
	"io"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
)

// An raftFSM feeds committed entries to the state machine. Raft cannot be told of a
// failure here, so that ends the state's health, which stops the namenode.
type raftFSM struct {
	directory *directory
	log       raftLog
	last      uint64 // the last entry that Raft has handed over
}

func (f *raftFSM) Apply(l *raft.Log) any { return f.ApplyBatch([]*raft.Log{l})[0] }

// ApplyBatch answers each entry with a *fsmpb.Result or an error.
func (f *raftFSM) ApplyBatch(logs []*raft.Log) []any {
	results, err := f.apply(logs)
	if err != nil {
		return slices.Repeat([]any{f.directory.state.Fail(err)}, len(logs))
	}
	responses := make([]any, len(logs))
	for i, r := range results {
		responses[i] = r
	}
	return responses
}

func (f *raftFSM) apply(logs []*raft.Log) ([]*fsmpb.Result, error) {
	batch := make([]fsm.Entry, len(logs))
	for i, l := range logs {
		var err error
		if batch[i], err = decodeEntry(l); err != nil {
			return nil, err
		}
		f.last = l.Index
	}
	results, err := f.directory.state.Apply(batch)
	if err != nil {
		return nil, err
	}
	return results, f.directory.bind()
}

func (f *raftFSM) Snapshot() (raft.FSMSnapshot, error) {
	// After a restart Raft replays entries that the state has already, and would
	// label the snapshot with too low an index.
	if f.last != f.directory.state.Applied() {
		return nil, raft.ErrNothingNewToSnapshot
	}
	s, err := f.directory.state.Snapshot()
	return snapshot{s}, err
}

func (f *raftFSM) Restore(r io.ReadCloser) error {
	err := f.directory.state.Restore(r)
	if err == nil {
		f.last = f.directory.state.Applied()
		err = errors.Join(f.directory.bind(), f.log.dropSuperseded())
	}
	if err != nil {
		return f.directory.state.Fail(err)
	}
	return nil
}

type snapshot struct{ *kvstore.Snapshot }

// Persist leaves it to Raft to close the sink, or to cancel it after an error.
func (s snapshot) Persist(sink raft.SnapshotSink) error { return s.Save(sink) }

func (s snapshot) Release() { _ = s.Close() }

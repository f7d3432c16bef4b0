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

// A raftFSM is the raft.FSM that feeds committed entries to the state machine. That interface
// cannot report a failure to Raft, so a failure is passed to Machine.Fail, which stops the
// namenode.
type raftFSM struct {
	storage *storage
	log     raftLog
	last    uint64 // the index of the last entry that Raft has passed in to be applied
}

func (f *raftFSM) Apply(l *raft.Log) any { return f.ApplyBatch([]*raft.Log{l})[0] }

// ApplyBatch applies committed entries to the state machine, and returns a *fsmpb.Result or an
// error for each.
func (f *raftFSM) ApplyBatch(logs []*raft.Log) []any {
	results, err := f.apply(logs)
	if err != nil {
		return slices.Repeat([]any{f.storage.state.Fail(err)}, len(logs))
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
		if batch[i], err = DecodeEntry(l); err != nil {
			return nil, err
		}
		f.last = l.Index
	}
	results, err := f.storage.state.Apply(batch)
	if err != nil {
		return nil, err
	}
	return results, f.storage.syncIdentity()
}

func (f *raftFSM) Snapshot() (raft.FSMSnapshot, error) {
	// After a restart, Raft replays entries that the state already includes. A snapshot taken before
	// the replay has caught up would be labelled with too low an index.
	if f.last != f.storage.state.Applied() {
		return nil, raft.ErrNothingNewToSnapshot
	}
	s, err := f.storage.state.Snapshot()
	return snapshot{s}, err
}

func (f *raftFSM) Restore(r io.ReadCloser) error {
	err := f.storage.state.Restore(r)
	if err == nil {
		f.last = f.storage.state.Applied()
		err = errors.Join(f.storage.syncIdentity(), f.log.dropSuperseded())
	}
	if err != nil {
		return f.storage.state.Fail(err)
	}
	return nil
}

type snapshot struct{ *kvstore.Snapshot }

// Persist writes the snapshot to sink. Raft closes the sink, or cancels it after an error.
func (s snapshot) Persist(sink raft.SnapshotSink) error { return s.Save(sink) }

func (s snapshot) Release() { _ = s.Close() }

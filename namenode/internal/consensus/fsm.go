package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/state"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/namenode/internal/store"
)

// Raft's messages have no checksums, so each entry is
//
//	format (1) | command | CRC32C of all before it (4, big-endian)
const (
	entryFormat  = 1
	maxEntrySize = raft.SuggestedMaxDataSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeCommand(cmd *statepb.Command) ([]byte, error) {
	data, err := proto.MarshalOptions{}.MarshalAppend([]byte{entryFormat}, cmd)
	// A newer client's request may have fields that would stop every namenode.
	var known statepb.Command
	if err == nil && errors.Is(unmarshalKnown(data[1:], &known), errUnknownField) {
		data, err = proto.MarshalOptions{}.MarshalAppend(data[:1], &known)
	}
	switch {
	case err != nil:
		return nil, fault.Invalid.Errorf("the request cannot be stored: %v", err)
	case len(data) > maxEntrySize:
		return nil, fault.Limit.Errorf("the request is %d bytes long, and the limit is %d", len(data), maxEntrySize)
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)), nil
}

var errUnknownField = fault.Unsupported.Errorf("its command has a field that this release does not know; run a newer release")

// unmarshalKnown reads what this release knows of a command, and fails if that is
// not all. A namenode that applied only a part would differ from the others.
func unmarshalKnown(data []byte, cmd *statepb.Command) error {
	err := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, cmd)
	if err == nil && proto.Size(cmd) != len(data) {
		return errUnknownField
	}
	return err
}

func checkEntry(l *raft.Log) error {
	n := len(l.Data) - crc32.Size
	if l.Type == raft.LogCommand && (n < 1 || crc32.Checksum(l.Data[:n], castagnoli) != binary.BigEndian.Uint32(l.Data[n:])) {
		return fault.Corrupt.Errorf("log entry %d fails its checksum; empty the folder of the namenode that holds it, to have it join afresh", l.Index)
	}
	return nil
}

func decodeEntry(l *raft.Log) (state.Entry, error) {
	e := state.Entry{Index: l.Index}
	if err := checkEntry(l); err != nil || l.Type != raft.LogCommand {
		return e, err
	}
	if l.Data[0] != entryFormat {
		return e, fault.Unsupported.Errorf("log entry %d has format %d and this release reads %d; run a newer release", l.Index, l.Data[0], entryFormat)
	}
	var cmd statepb.Command
	if err := unmarshalKnown(l.Data[1:len(l.Data)-crc32.Size], &cmd); err != nil {
		return e, fmt.Errorf("log entry %d: %w", l.Index, err)
	}
	// A leader that was deposed and elected again must not act on what it
	// learnt before.
	if cmd.Term == l.Term {
		e.Command = &cmd
	}
	return e, nil
}

// A checkedLog is the log as Raft uses it.
type checkedLog struct{ raft.LogStore }

// StoreLogs keeps an entry that was damaged on its way here out of this log.
func (c checkedLog) StoreLogs(logs []*raft.Log) error {
	for _, l := range logs {
		if err := checkEntry(l); err != nil {
			return err
		}
	}
	return c.LogStore.StoreLogs(logs)
}

// compactStep is how many entries one transaction of a compaction deletes.
const compactStep = 4096

// DeleteRange compacts in steps, so that appends wait for one step at most. The
// log's tail goes at once, since a crash between steps would leave a gap.
func (c checkedLog) DeleteRange(from, to uint64) error {
	last, err := c.LastIndex()
	for ; err == nil && to < last && from+compactStep <= to; from += compactStep {
		err = c.LogStore.DeleteRange(from, from+compactStep-1)
	}
	if err != nil {
		return err
	}
	return c.LogStore.DeleteRange(from, to)
}

// An fsm feeds committed entries to the state machine. Raft cannot be told of a
// failure here, so that ends the state's health, which stops the namenode.
type fsm struct {
	folder *folder
	last   uint64 // the last entry that Raft has handed over
}

func (f *fsm) Apply(l *raft.Log) any { return f.ApplyBatch([]*raft.Log{l})[0] }

// ApplyBatch answers each entry with a *statepb.Result or an error.
func (f *fsm) ApplyBatch(logs []*raft.Log) []any {
	results, err := f.apply(logs)
	if err != nil {
		return slices.Repeat([]any{f.folder.state.Fail(err)}, len(logs))
	}
	responses := make([]any, len(logs))
	for i, r := range results {
		responses[i] = r
	}
	return responses
}

func (f *fsm) apply(logs []*raft.Log) ([]*statepb.Result, error) {
	batch := make([]state.Entry, len(logs))
	for i, l := range logs {
		var err error
		if batch[i], err = decodeEntry(l); err != nil {
			return nil, err
		}
		f.last = l.Index
	}
	results, err := f.folder.state.Apply(batch)
	if err != nil {
		return nil, err
	}
	return results, f.folder.bind()
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	// After a restart Raft replays entries that the state has already, and would
	// label the snapshot with too low an index.
	if f.last != f.folder.state.Applied() {
		return nil, raft.ErrNothingNewToSnapshot
	}
	s, err := f.folder.state.Snapshot()
	return snapshot{s}, err
}

func (f *fsm) Restore(r io.ReadCloser) error {
	if err := f.folder.state.Restore(r); err != nil {
		return f.folder.state.Fail(err)
	}
	f.last = f.folder.state.Applied()
	return f.folder.bind()
}

type snapshot struct{ *store.Snapshot }

// Persist leaves it to Raft to close the sink, or to cancel it after an error.
func (s snapshot) Persist(sink raft.SnapshotSink) error { return s.Save(sink) }

func (s snapshot) Release() { _ = s.Close() }

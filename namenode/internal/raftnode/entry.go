package raftnode

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
)

// Raft's messages have no checksums, so the data of each command entry carries its own:
//
//	format (1) | command | CRC32C of all before it (4, big-endian)
const (
	entryFormat  = 1
	maxEntrySize = raft.SuggestedMaxDataSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeCommand(cmd *fsmpb.Command) ([]byte, error) {
	data := append(make([]byte, 0, 1+proto.Size(cmd)+crc32.Size), entryFormat)
	data, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(data, cmd)
	switch {
	case err != nil:
		return nil, errcode.Invalid.Errorf("the request cannot be stored: %v", err)
	case len(data) > maxEntrySize:
		return nil, errcode.Limit.Errorf("the request is %d bytes long, and the limit is %d", len(data), maxEntrySize)
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)), nil
}

var errUnknownField = errcode.Unsupported.Errorf(
	"its command has a field that this release does not know; run a newer release")

// unmarshalKnown decodes a command, and fails if the command has a field that this release does not
// know. A namenode that applied only part of a command would diverge from the others.
func unmarshalKnown(data []byte, cmd *fsmpb.Command) error {
	err := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, cmd)
	if err == nil && proto.Size(cmd) != len(data) {
		return errUnknownField
	}
	return err
}

// checkEntry verifies the checksum of a command entry. Raft's other entries have none.
func checkEntry(l *raft.Log) error {
	if l.Type != raft.LogCommand {
		return nil
	}
	n := len(l.Data) - crc32.Size
	if n < 1 || crc32.Checksum(l.Data[:n], castagnoli) != binary.BigEndian.Uint32(l.Data[n:]) {
		return errcode.Corrupt.Errorf("log entry %d fails its checksum; "+
			"empty the directory of the namenode that holds it, to have it join afresh", l.Index)
	}
	return nil
}

// DecodeEntry verifies and decodes an entry of the Raft log. The result has no command if the entry
// is one of Raft's own, or was logged in another term than it was made in.
func DecodeEntry(l *raft.Log) (fsm.Entry, error) {
	e := fsm.Entry{Index: l.Index}
	if err := checkEntry(l); err != nil || l.Type != raft.LogCommand {
		return e, err
	}
	if l.Data[0] != entryFormat {
		return e, errcode.Unsupported.Errorf("log entry %d has format %d and this release reads %d; run a newer release",
			l.Index, l.Data[0], entryFormat)
	}
	var cmd fsmpb.Command
	if err := unmarshalKnown(l.Data[1:len(l.Data)-crc32.Size], &cmd); err != nil {
		return e, fmt.Errorf("log entry %d: %w", l.Index, err)
	}
	// Ignore a command that was made in an earlier term. A leader that was deposed and elected again
	// must not act on what it learnt before, because another leader may have changed the state in
	// between.
	if cmd.Term == l.Term {
		e.Command = &cmd
	}
	return e, nil
}

package raftstore

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"
	"runtime"
)

// votes holds all the values of Raft's StableStore: the current term and the last vote. They are
// stored under one key with one checksum, so that none can go missing unnoticed:
//
//	CRC32C (4) | a JSON object of them
type votes map[string][]byte

var votesKey = []byte("votes")

// termKey is where Raft keeps its current term.
const termKey = "CurrentTerm"

func firstVotes(term uint64) votes {
	return votes{termKey: binary.BigEndian.AppendUint64(nil, term)}
}

// CurrentTerm returns the highest term that Raft has seen. Raft stores a term before it acts in it.
func (l *Log) CurrentTerm() uint64 {
	term, _ := l.GetUint64([]byte(termKey)) // no I/O can fail: the stable values are held in memory
	return term
}

func (l *Log) loadVotes() error {
	stored, err := l.bolt.Get(votesKey)
	if err != nil || len(stored) < crc32.Size || !bytes.Equal(stored[:crc32.Size], sum(stored[crc32.Size:])) {
		return l.corruptionError(errors.New("its votes fail their checksum"))
	}
	return json.Unmarshal(stored[crc32.Size:], &l.votes)
}

func (l *Log) saveVotes(v votes) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return l.write(func() error { return l.bolt.Set(votesKey, append(sum(data), data...)) })
}

func (l *Log) Get(key []byte) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.votes[string(key)], nil
}

// Set stores a stable value. If the write fails, Set ends the calling goroutine instead of
// returning: Raft would panic at the error, and the panic would hide the cause, which l.Failed has
// already been given.
func (l *Log) Set(key, value []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bytes.Equal(l.votes[string(key)], value) {
		return nil
	}
	next := maps.Clone(l.votes)
	next[string(key)] = bytes.Clone(value)
	if l.saveVotes(next) != nil {
		runtime.Goexit()
	}
	l.votes = next
	return nil
}

func (l *Log) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if value == nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

func (l *Log) SetUint64(key []byte, n uint64) error {
	return l.Set(key, binary.BigEndian.AppendUint64(nil, n))
}

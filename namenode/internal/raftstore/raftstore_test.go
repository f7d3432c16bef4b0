package raftstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/errcode"
)

const seed = 1

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachFlip calls try with one bit of the file flipped, in each byte that it chooses.
func eachFlip(t *testing.T, path string, chosen func(at int) bool, try func(at int)) {
	t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	intact, err := os.ReadFile(path)
	check(t, err)
	for at := range intact {
		if chosen(at) {
			spoilt := bytes.Clone(intact)
			spoilt[at] ^= 1 << rng.IntN(8)
			check(t, os.WriteFile(path, spoilt, 0o600))
			try(at)
		}
	}
	check(t, os.WriteFile(path, intact, 0o600))
}

// contents describes all that a log gives Raft.
func contents(path string) (string, error) {
	l, err := Open(path)
	if err != nil {
		return "", err
	}
	defer l.Close()
	if err := l.Verify(1); err != nil {
		return "", err
	}
	text := fmt.Sprintln(l.votes)
	var e raft.Log
	for index := uint64(1); l.GetLog(index, &e) == nil; index++ {
		text += fmt.Sprintf("%d %d %s %q %q\n", e.Index, e.Term, e.Type, e.Data, e.Extensions)
	}
	return text, nil
}

func TestAFlippedBitInTheLogIsHarmlessOrRefused(t *testing.T) {
	t.Parallel()
	for _, entries := range []uint64{2, 60} { // a bucket within its parent, and a tree
		path := filepath.Join(t.TempDir(), "raft.db")
		check(t, Create(path, 3, nil))
		l, err := Open(path)
		check(t, err)
		check(t, l.Set([]byte("LastVoteCand"), []byte("someone")))
		for i := range entries {
			check(t, l.StoreLog(&raft.Log{Index: i + 1, Term: 3, Data: fmt.Append(nil, "entry ", i)}))
		}
		check(t, l.Close())
		want, err := contents(path)
		check(t, err)

		refused := 0
		chosen := func(at int) bool {
			return at%os.Getpagesize() < 80 && at%3 == 1 || at%97 == 0 && at%os.Getpagesize() < 2000
		}
		eachFlip(t, path, chosen, func(at int) {
			if got, err := contents(path); errors.Is(err, errcode.Corrupt) {
				refused++
			} else if got != want {
				t.Errorf("with byte %d damaged, the log of %d entries changed: %v", at, entries, err)
			}
		})
		if refused == 0 {
			t.Error("no damage was noticed")
		}
	}
}

func TestEveryFieldOfAnEntryIsChecked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft.db")
	check(t, Create(path, 1, []*raft.Log{{Index: 1, Term: 1, Data: []byte("data")}}))
	l, err := Open(path)
	check(t, err)
	defer l.Close()
	var intact raft.Log
	check(t, l.bolt.GetLog(1, &intact))
	for name, spoil := range map[string]func(*raft.Log){
		"index": func(e *raft.Log) { e.Index++ },
		"term":  func(e *raft.Log) { e.Term++ },
		"type":  func(e *raft.Log) { e.Type = raft.LogNoop },
		"data":  func(e *raft.Log) { e.Data = []byte("date") },
	} {
		var told error
		l.Failed = func(err error) { told = err }
		e := intact
		spoil(&e)
		check(t, l.bolt.StoreLog(&e))
		if err := l.GetLog(e.Index, &raft.Log{}); !errors.Is(err, errcode.Corrupt) || !errors.Is(told, err) {
			t.Errorf("with another %s: got %v, and Failed was told %v", name, err, told)
		}
	}
}

func TestALogThatIsCutShortWhileOpenHangsNoCall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft.db")
	check(t, Create(path, 1, nil))
	l, err := Open(path)
	check(t, errors.Join(err, os.Truncate(path, 0)))
	_, reading := l.LastIndex()
	if writing := l.StoreLog(&raft.Log{Index: 1}); !errors.Is(reading, errcode.Corrupt) || !errors.Is(writing, errcode.Corrupt) {
		t.Errorf("got %v and %v", reading, writing)
	}
	check(t, l.Close())
}

func TestPagesPassThroughAnyUse(t *testing.T) {
	t.Parallel()
	t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	path := filepath.Join(t.TempDir(), "raft.db")
	check(t, Create(path, 1, nil))
	var first, next uint64 = 1, 1
	for range 60 {
		l, err := Open(path)
		check(t, err)
		check(t, l.Verify(first))
		var batch []*raft.Log
		for range rng.IntN(200) {
			batch, next = append(batch, &raft.Log{Index: next, Data: bytes.Repeat([]byte{1}, 1<<rng.IntN(14))}), next+1
		}
		check(t, l.StoreLogs(batch))
		switch cut := first + rng.Uint64N(next-first+1); rng.IntN(6) {
		case 0:
			check(t, l.DeleteRange(0, cut-1))
			first = cut
		case 1:
			check(t, l.DeleteRange(cut, next))
			next = cut
		case 2:
			check(t, l.DeleteRange(0, next))
			first = next
		}
		check(t, l.Close())
	}
}

func TestASnapshotThatWasReplacedIsNotDamaged(t *testing.T) {
	s, err := OpenSnapshots(t.TempDir(), hclog.NewNullLogger())
	check(t, err)
	_, transport := raft.NewInmemTransport("")
	take := func(index uint64) string {
		sink, err := s.Create(raft.SnapshotVersionMax, index, 1, raft.Configuration{}, 1, transport)
		check(t, err)
		check(t, sink.Close())
		return sink.ID()
	}
	old := take(10)
	take(20)
	if _, _, err := s.Open(old); !errors.Is(err, errReplaced) || len(s.Unreadable) > 0 {
		t.Errorf("got %v, and %d alarms", err, len(s.Unreadable))
	}
}

func TestAFlippedBitInASnapshotIsHarmlessOrRefused(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	s, err := OpenSnapshots(directory, hclog.NewNullLogger())
	check(t, err)
	_, transport := raft.NewInmemTransport("")
	sink, err := s.Create(raft.SnapshotVersionMax, 70, 5, raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}}}, 9, transport)
	check(t, err)
	_, err = io.WriteString(sink, "rows")
	check(t, errors.Join(err, sink.Close()))
	read := func() (*raft.SnapshotMeta, string, error) {
		s, err := OpenSnapshots(directory, hclog.NewNullLogger())
		if err != nil || s.Latest() == nil { // a missing snapshot is noticed later, as a gap before the log
			return nil, "", errors.Join(err, errcode.Corrupt)
		}
		meta, r, err := s.Open(s.Latest().ID)
		if err != nil {
			return nil, "", err
		}
		defer r.Close()
		data, err := io.ReadAll(r)
		meta.Peers = nil // Raft no longer reads it
		return meta, string(data), err
	}
	want, data, err := read()
	if err != nil || data != "rows" || want.Size != 4 {
		t.Fatalf("got %v with %q: %v", want, data, err)
	}
	for _, name := range []string{"meta.json", "state.bin"} {
		eachFlip(t, filepath.Join(s.dir, sink.ID(), name), func(int) bool { return true }, func(at int) {
			if meta, data, err := read(); !errors.Is(err, errcode.Corrupt) && (!reflect.DeepEqual(meta, want) || data != "rows") {
				t.Errorf("with byte %d of %s damaged: got %v with %q: %v", at, name, meta, data, err)
			}
		})
	}
}

package raftnode

import (
	"errors"
	"runtime"
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"
)

var largest = make([]byte, maxEntrySize)

// largeEntries returns entries of the largest size, from index 1 on.
func largeEntries(n int) (entries []*raft.Log) {
	for i := range uint64(n) {
		entries = append(entries, &raft.Log{Index: i + 1, Term: 1 + i/10, Type: raft.LogNoop, Data: largest})
	}
	return entries
}

func TestAFollowerCatchesUpInBatchesOfBoundedSize(t *testing.T) {
	req := &raft.AppendEntriesRequest{Term: 30, Entries: largeEntries(maxBatch), LeaderCommitIndex: 100}
	var resp raft.AppendEntriesResponse
	last := &raft.Log{}
	check(t, sendInBatches(req, &resp, func(batch *raft.AppendEntriesRequest) error {
		if batch.PrevLogEntry != last.Index || batch.PrevLogTerm != last.Term ||
			batch.Entries[0].Index != last.Index+1 {
			t.Errorf("after entry %d comes %d of term %d", last.Index, batch.PrevLogEntry, batch.PrevLogTerm)
		}
		last, resp.Success = batch.Entries[len(batch.Entries)-1], true
		size := len(batch.Entries) * maxEntrySize
		if size > maxBatchBytes || batch.LeaderCommitIndex != min(100, last.Index) {
			t.Errorf("the batch up to %d has %d bytes, and commits %d", last.Index, size, batch.LeaderCommitIndex)
		}
		return nil
	}))
	if last.Index != maxBatch || !resp.Success || len(req.Entries) != maxBatch {
		t.Errorf("%d of %d entries were sent, and the answer is %+v", last.Index, len(req.Entries), resp)
	}
}

func TestAFailedBatchFailsTheWholeRequest(t *testing.T) {
	for _, failure := range []error{nil, errors.New("cut off")} { // nil is a rejection
		var resp raft.AppendEntriesResponse
		sent := 0
		req := &raft.AppendEntriesRequest{Entries: largeEntries(maxBatch)}
		err := sendInBatches(req, &resp, func(*raft.AppendEntriesRequest) error {
			if sent++; sent == 1 {
				resp.Success = true
				return nil
			}
			return failure
		})
		if !errors.Is(err, failure) || resp.Success || sent != 2 {
			t.Errorf("after %v: %d batches were sent, and it ended with %+v, %v", failure, sent, resp, err)
		}
	}
}

func TestARealFollowerTakesALargeRequestWhole(t *testing.T) {
	p := newTestFollower(t)
	entries := largeEntries(maxBatchBytes/maxEntrySize + 1)
	req := raft.AppendEntriesRequest{RPCHeader: fromLeader, Term: 5, Entries: entries}
	var resp raft.AppendEntriesResponse
	check(t, p.leader.AppendEntries(p.id, raft.ServerAddress(p.id), &req, &resp))
	if last := p.raft.LastIndex(); !resp.Success || last != uint64(len(req.Entries)) {
		t.Errorf("its log ends at %d of %d: %+v", last, len(req.Entries), resp)
	}
}

func TestARefusedCommandGivesBackItsShareOfTheBatch(t *testing.T) {
	p := newTestFollower(t)
	for range 2 * maxBatchBytes / maxEntrySize {
		if _, err := p.apply(largest); !errors.Is(err, raft.ErrNotLeader) {
			t.Fatal(err)
		}
	}
}

func TestACommandWaitsWhileTheBatchIsFull(t *testing.T) {
	p := newTestFollower(t)
	const held = maxBatchBytes - 1
	check(t, p.inFlight.Acquire(t.Context(), held))
	result := make(chan error, 1)
	go func() {
		_, err := p.apply(largest)
		result <- err
	}()
	for p.inFlight.TryAcquire(0) { // it fails once the command is queued
		select {
		case err := <-result:
			t.Fatalf("the command did not wait: %v", err)
		default:
			runtime.Gosched()
		}
	}
	p.inFlight.Release(held)
	if err := <-result; !errors.Is(err, raft.ErrNotLeader) {
		t.Errorf("the command did not reach Raft: %v", err)
	}
}

func TestTheLogCacheIsBoundedAndAgreesWithItsLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := raft.NewInmemStore()
		cache, next, term := &logCache{LogStore: log}, uint64(1), uint64(0)
		index := rapid.Custom(func(t *rapid.T) uint64 { return rapid.Uint64Range(1, 200).Draw(t, "index") })
		t.Repeat(map[string]func(*rapid.T){
			"store": func(t *rapid.T) {
				term++
				size := rapid.SampledFrom([]int{0, 100, maxEntrySize}).Draw(t, "size")
				var entries []*raft.Log
				for range rapid.IntRange(1, 40).Draw(t, "entries") {
					entries, next = append(entries, &raft.Log{Index: next, Term: term, Data: largest[:size]}), next+1
				}
				_ = cache.StoreLogs(entries)
			},
			"jump":   func(t *rapid.T) { next = index.Draw(t, "next") },
			"delete": func(t *rapid.T) { _ = cache.DeleteRange(index.Draw(t, "from"), index.Draw(t, "to")) },
			"": func(t *rapid.T) {
				held := 0
				for _, e := range cache.entries {
					held += len(e.Data)
				}
				if held > maxCachedBytes {
					t.Fatalf("the cache holds %d bytes", held)
				}
				for i := range uint64(200) {
					var got, want raft.Log
					if err := cache.GetLog(i, &got); !errors.Is(err, log.GetLog(i, &want)) || got.Term != want.Term {
						t.Fatalf("entry %d has term %d, want %d: %v", i, got.Term, want.Term, err)
					}
				}
			},
		})
	})
}

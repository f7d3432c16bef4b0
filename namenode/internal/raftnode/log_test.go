package raftnode

import (
	"bytes"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/namenode/internal/datadir"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/proto/fspb"
)

// A watchedLog is a fake log whose last index is last. It records the ranges that are deleted from
// it.
type watchedLog struct {
	raft.LogStore
	last    uint64
	deleted [][2]uint64
}

func (l *watchedLog) LastIndex() (uint64, error) { return l.last, nil }

func (l *watchedLog) DeleteRange(from, to uint64) error {
	l.deleted = append(l.deleted, [2]uint64{from, to})
	return nil
}

func TestOnlyTheLogsHeadIsDeletedInSteps(t *testing.T) {
	const step, last = compactStep, 3 * compactStep
	for _, c := range []struct {
		from, to uint64
		want     [][2]uint64
	}{
		{1, step, [][2]uint64{{1, step}}},
		{1, 2*step + 1, [][2]uint64{{1, step}, {step + 1, 2 * step}, {2*step + 1, 2*step + 1}}},
		{5, last, [][2]uint64{{5, last}}},
	} {
		log := &watchedLog{last: last}
		if err := (raftLog{LogStore: log}).DeleteRange(c.from, c.to); err != nil || !slices.Equal(log.deleted, c.want) {
			t.Errorf("deleting %d to %d took the steps %v, want %v: %v", c.from, c.to, log.deleted, c.want, err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A testFollower is an empty namenode, for which the test acts as the leader.
type testFollower struct {
	*Node
	t      *testing.T
	leader *transport
	id     raft.ServerID
}

var fromLeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("leader"), Addr: []byte("leader")}

func newTestFollower(t *testing.T) testFollower {
	quiet := slog.New(slog.DiscardHandler)
	ours, err1 := net.Listen("tcp", "127.0.0.1:0")
	theirs, err2 := net.Listen("tcp", "127.0.0.1:0")
	check(t, errors.Join(err1, err2))
	n, err := Open(t.Context(), Config{
		Dir: t.TempDir(), Self: &fspb.Namenode{Addr: theirs.Addr().String()}, Listener: theirs, Addrs: []string{ours.Addr().String()},
		Secret: "secret", Snapshots: SnapshotPolicy{Interval: time.Hour, Trailing: 1000}, Log: quiet,
	})
	check(t, err)
	leader := newTransport(newPeers("leader", "secret", ours, func(string) []string { return []string{n.Addr()} }), nil, quiet)
	t.Cleanup(func() { check(t, errors.Join(leader.Close(), n.Close())) })
	return testFollower{n, t, leader, raft.ServerID(n.self.RaftId)}
}

// accepts sends the entries after prev, up to last, and reports whether the follower accepts them.
func (p testFollower) accepts(term, prev, last uint64) bool {
	req := raft.AppendEntriesRequest{RPCHeader: fromLeader, Term: term, PrevLogEntry: prev, PrevLogTerm: term}
	for index := prev + 1; index <= last; index++ {
		req.Entries = append(req.Entries, &raft.Log{Index: index, Term: term, Type: raft.LogNoop})
	}
	var resp raft.AppendEntriesResponse
	check(p.t, p.leader.AppendEntries(p.id, raft.ServerAddress(p.id), &req, &resp))
	return resp.Success
}

func (p testFollower) install(term, index uint64) {
	m, err := fsm.Open(filepath.Join(p.t.TempDir(), datadir.StateFile))
	check(p.t, err)
	var data bytes.Buffer
	_, err = m.Apply([]fsm.Entry{{Index: index}})
	check(p.t, errors.Join(err, m.Save(&data), m.Close()))
	req := raft.InstallSnapshotRequest{
		RPCHeader: fromLeader, SnapshotVersion: raft.SnapshotVersionMax, Term: term, LastLogIndex: index, LastLogTerm: term,
		Configuration: raft.EncodeConfiguration(soleMember("leader")), Size: int64(data.Len()),
	}
	check(p.t, p.leader.InstallSnapshot(p.id, raft.ServerAddress(p.id), &req, &raft.InstallSnapshotResponse{}, &data))
}

func TestASnapshotSupersedesEntriesThatWereNeverCommitted(t *testing.T) {
	for _, stale := range []uint64{5, 10, 15} {
		p := newTestFollower(t)
		if !p.accepts(1, 0, stale) {
			t.Fatal("the first entries were refused")
		}
		p.install(2, 10)
		if !p.accepts(2, 10, 11) {
			t.Errorf("with %d stale entries, the one after the snapshot was refused", stale)
		}
		if first, err := p.storage.log.FirstIndex(); first != 11 || err != nil {
			t.Errorf("with %d stale entries, the log starts at %d: %v", stale, first, err)
		}
	}
}

// A leader reads its commit index after it reads the end of its log, so the commit index may be
// past the entries that it sends.
func TestStaleEntriesAfterASnapshotAreNotCommitted(t *testing.T) {
	p := newTestFollower(t)
	if !p.accepts(1, 0, 15) {
		t.Fatal("the first entries were refused")
	}
	p.install(2, 10)
	req := raft.AppendEntriesRequest{RPCHeader: fromLeader, Term: 2, PrevLogEntry: 10, PrevLogTerm: 2, LeaderCommitIndex: 12}
	check(t, p.leader.AppendEntries(p.id, raft.ServerAddress(p.id), &req, &raft.AppendEntriesResponse{}))
	if got := p.raft.CommitIndex(); got != 10 {
		t.Errorf("it committed up to entry %d, want 10", got)
	}
}

func TestEntriesAfterASnapshotMayBeSentTwice(t *testing.T) {
	p := newTestFollower(t)
	p.install(2, 10)
	for try := range 2 { // as if the first answer were lost
		if !p.accepts(2, 10, 12) {
			t.Errorf("try %d was refused", try)
		}
	}
}

func TestNoEntryFollowsASnapshotThatTheStateLacks(t *testing.T) {
	p := newTestFollower(t)
	sink, err := p.storage.snapshots.Create(raft.SnapshotVersionMax, 10, 2, soleMember("leader"), 1, p.transport)
	check(t, err)
	check(t, sink.Close()) // as when Raft then fails to open it
	if p.accepts(2, 10, 11) {
		t.Error("the entry after it was taken")
	}
}

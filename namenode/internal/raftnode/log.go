package raftnode

import "github.com/hashicorp/raft"

// A raftLog is the raft.LogStore that Raft is given. It adds checks on incoming entries, and
// incremental compaction, to the store that it wraps.
type raftLog struct {
	raft.LogStore
	latestSnapshot func() *raft.SnapshotMeta // returns nil if there is no snapshot
}

// dropSuperseded deletes the entries up to an installed snapshot, unless the log contains the
// snapshot's last entry and so agrees with it. Raft would keep those entries, and if this namenode
// became the leader it would replicate some that were never committed.
func (l raftLog) dropSuperseded() error {
	s := l.latestSnapshot()
	first, err := l.FirstIndex()
	if err != nil || s == nil || first == 0 || first > s.Index {
		return err
	}
	var e raft.Log
	if err := l.GetLog(s.Index, &e); err == nil && e.Term == s.Term {
		return nil
	}
	return l.DeleteRange(first, s.Index)
}

// StoreLogs appends entries after verifying their checksums, so that an entry that was corrupted in
// transit never enters this log.
func (l raftLog) StoreLogs(logs []*raft.Log) error {
	for _, e := range logs {
		if err := checkEntry(e); err != nil {
			return err
		}
	}
	return l.LogStore.StoreLogs(logs)
}

// compactStep is how many entries one transaction of a compaction deletes.
const compactStep = 4096

// DeleteRange deletes a prefix of the log in steps, so that an append waits for at most one step. A
// suffix is deleted in one transaction, because a crash between steps would leave a gap.
func (l raftLog) DeleteRange(from, to uint64) error {
	last, err := l.LastIndex()
	for ; err == nil && to < last && from+compactStep <= to; from += compactStep {
		err = l.LogStore.DeleteRange(from, from+compactStep-1)
	}
	if err != nil {
		return err
	}
	return l.LogStore.DeleteRange(from, to)
}

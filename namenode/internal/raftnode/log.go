package raftnode

import "github.com/hashicorp/raft"

// A raftLog is the log as Raft uses it.
type raftLog struct {
	raft.LogStore
	latestSnapshot func() *raft.SnapshotMeta // or nil
}

// dropSuperseded deletes the entries before an installed snapshot, unless they lead
// up to it. Raft would keep them, and as leader hand on any that were never committed.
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

// StoreLogs keeps an entry that was damaged on its way here out of this log.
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

// DeleteRange compacts in steps, so that appends wait for one step at most. The
// log's tail goes at once, since a crash between steps would leave a gap.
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

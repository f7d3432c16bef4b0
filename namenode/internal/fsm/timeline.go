package fsm

import (
	"math/rand/v2"
	"time"

	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// When an old copy of a namenode's directory is put back, the history forks: the copy reuses log
// indexes and Raft terms that the lost history used for other entries. To tell the two histories
// apart, each leader begins a timeline, as in PostgreSQL: a stretch of the log with a random ID. A
// position (timeline number, timeline ID, log index) then names one point in one history, and the
// table of timelines says whether this history passed through that point.
//
// A new timeline also randomizes part of each block ID, inode ID and generation stamp, so that the
// two sides of a fork issue different IDs even before anyone has noticed the fork.

const (
	// timelinesKept bounds the timelines table, which gains a row with each new leader and is used to detect a forked
	// Raft log. A log position whose timeline is too old to be in the table is assumed not to be on a fork.
	timelinesKept = 100_000
	// maxIDSkip bounds the random amount by which each new leader's timeline advances the
	// generation stamp and inode ID counters. Even after two million elections, inode IDs then fit
	// in 44 bits, the smaller of the two widths at which package client packs an inode ID into a
	// file ID.
	maxIDSkip = 1 << 24
)

// A Relation says where a position in the Raft log, as another node reports it, lies with respect
// to the history of this state: within it, past its end, or on a fork.
type Relation int

const (
	// Contained means that this namenode's Raft log passed through the position that another node reports, or that the
	// position is from before the last restore, which discarded it on purpose.
	Contained Relation = iota
	// Ahead means that the position that another node reports is past the last log entry applied here, as a leader's
	// is for a lagging follower.
	Ahead
	// Diverged means that the position that another node reports is in a Raft log that has forked from this
	// namenode's, as happens when a namenode's directory is rolled back to an old copy.
	Diverged
)

// Position returns the log index of the last entry applied, with its timeline (the stretch of the log that one
// leader began). Nodes compare positions to detect a forked history; see View.Compare.
func (m *Machine) Position() *fspb.Position {
	meta := m.meta.Load()
	return &fspb.Position{Timeline: meta.Timeline, TimelineId: meta.TimelineId, Index: meta.AppliedIndex}
}

// Compare says whether p, a position in the Raft log that another node reports, lies within this state's history,
// past its end, or on a fork. A nil p is Contained. Timeline 0 is the part of the log before the first timeline,
// and has no row.
func (v *View) Compare(p *fspb.Position) Relation {
	meta := v.meta()
	if p == nil || p.Index < meta.RestoreEpoch || p.Timeline+timelinesKept <= meta.Timeline {
		return Contained
	}
	if p.Timeline <= meta.Timeline {
		own, next := timelines.Get(v.tx, kvstore.IDs(p.Timeline)), timelines.Get(v.tx, kvstore.IDs(p.Timeline+1))
		if own.GetId() != p.TimelineId || next != nil && next.FirstIndex <= p.Index {
			return Diverged
		}
	}
	switch {
	case p.Index > meta.AppliedIndex:
		return Ahead
	case p.Timeline > meta.Timeline:
		return Diverged
	}
	return Contained
}

// NewTimeline returns the command, with its random numbers chosen, with which a leader begins a timeline: a stretch
// of the Raft log with a random ID, which lets a forked history be detected.
func (m *Machine) NewTimeline(now time.Time) *fsmpb.BeginTimeline {
	// A new timeline skips a random number of generation stamps and inode IDs. A later restore would continue both
	// counters from the time in microseconds, so the skip must leave them well below the current time.
	meta := m.meta.Load()
	headroom := now.UnixMicro() - int64(max(meta.LastStamp, meta.LastInode))
	return &fsmpb.BeginTimeline{
		Id:         rand.Uint64(),
		BlockEpoch: RandomBlockEpoch(),
		IdSkip:     rand.Uint64N(uint64(min(maxIDSkip, max(1, headroom/2)))),
	}
}

func (t *txn) beginTimeline(op *fsmpb.BeginTimeline) {
	meta := t.meta()
	meta.Timeline, meta.TimelineId = meta.Timeline+1, op.Id
	timelines.Put(t.tx, kvstore.IDs(meta.Timeline), &fsmpb.Timeline{Id: op.Id, FirstIndex: t.index})
	if meta.Timeline > timelinesKept {
		timelines.Delete(t.tx, kvstore.IDs(meta.Timeline-timelinesKept))
	}
	t.changeBlockEpoch(op.BlockEpoch)
	meta.LastStamp += op.IdSkip
	meta.LastInode += op.IdSkip
	t.mustFlush = true
}

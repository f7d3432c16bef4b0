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
	// timelinesKept bounds the timelines table, which gains a row with each new leader. A position
	// on a timeline that is too old to be in the table is assumed to be part of this history.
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
	// Contained means that the history passed through the position, or that the position is from
	// before the last restore, which discarded it on purpose.
	Contained Relation = iota
	// Ahead means that the position lies past the history's end, as a leader's does for a lagging follower.
	Ahead
	// Diverged means that the position is on the other side of a fork.
	Diverged
)

// Position returns the timeline and the log index of the last entry applied.
func (m *Machine) Position() *fspb.Position {
	meta := m.meta.Load()
	return &fspb.Position{Timeline: meta.Timeline, TimelineId: meta.TimelineId, Index: meta.AppliedIndex}
}

// Compare says where p lies with respect to this state's history. A nil p is Contained. Timeline 0
// is the part of the log before the first timeline, and has no row.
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

// NewTimeline returns a command that begins a timeline, with its random numbers chosen.
func (m *Machine) NewTimeline(now time.Time) *fsmpb.BeginTimeline {
	// A later restore would continue generation stamps and inode IDs from the time in microseconds,
	// so the random number of them that is skipped here must leave both counters well below the
	// current time.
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

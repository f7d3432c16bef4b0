package fsm

import (
	"bytes"
	"testing"
	"time"

	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// rollBack returns a fixture that goes on from a snapshot as if nothing had come after it.
func rollBack(t *testing.T, snapshot []byte) *fixture {
	f := &fixture{t: t, who: &fsmpb.Caller{User: "admin"}}
	f.Machine, f.path = openMachine(t)
	equal(t, f.Restore(bytes.NewReader(snapshot)), nil)
	return f
}

func (f *fixture) elect() { f.do(f.NewTimeline(time.Now())) }

func (f *fixture) compare(p *fspb.Position) Relation {
	return readView(f, func(v *View) Relation { return v.Compare(p) })
}

func TestAPositionNamesOneHistory(t *testing.T) {
	lost := newFixture(t)
	untimed := lost.Position()
	lost.elect()
	shared, snapshot := lost.Position(), saved(t, lost.Machine)
	lost.write("/f", 1)
	sameTimeline := lost.Position()
	lost.elect()
	nextTimeline := lost.Position()
	lost.elect()
	last := lost.Position()
	for _, p := range []*fspb.Position{nil, untimed, shared, sameTimeline, nextTimeline, last} {
		equal(t, lost.compare(p), Contained)
	}

	// Until it elects a leader, an old copy is like a follower that lags.
	old := rollBack(t, snapshot)
	for _, p := range []*fspb.Position{sameTimeline, nextTimeline, last} {
		equal(t, old.compare(p), Ahead)
	}
	old.elect()
	equal(t, lost.compare(old.Position()), Diverged)
	// Running past the lost history's last index hides nothing.
	for old.Applied() <= last.Index {
		old.do(&fsmpb.Barrier{})
	}
	equal(t, old.compare(untimed), Contained)
	equal(t, old.compare(shared), Contained)
	for _, p := range []*fspb.Position{sameTimeline, nextTimeline, last} {
		equal(t, old.compare(p), Diverged)
	}

	restored := restore(t, snapshot, time.Now())
	restored.elect()
	equal(t, restored.compare(last), Contained)
	equal(t, lost.compare(restored.Position()), Diverged)
}

func TestTheTwoSidesOfAForkIssueDifferentIDs(t *testing.T) {
	snapshot := saved(t, newFixture(t).Machine)
	one, other := rollBack(t, snapshot), rollBack(t, snapshot)
	one.do(&fsmpb.BeginTimeline{Id: 1, BlockEpoch: 100, IdSkip: 1000})
	other.do(&fsmpb.BeginTimeline{Id: 2, BlockEpoch: 200, IdSkip: 2000})
	a, b := one.write("/f", 1)[0], other.write("/f", 1)[0]
	equal(t, a.Id != b.Id && a.Stamp != b.Stamp && one.stat("/f").Id != other.stat("/f").Id, true)
}

func TestAnEpochThatIsDrawnAgainRepeatsNoBlockID(t *testing.T) {
	f, issued := newFixture(t), map[uint64]bool{}
	for _, epoch := range []uint32{maxBlockEpoch, 5, maxBlockEpoch, maxBlockEpoch, 5} {
		f.do(&fsmpb.BeginTimeline{BlockEpoch: epoch})
		id := f.write("/f", 1)[0].Id
		equal(t, issued[id] || int64(id) <= 0, false)
		issued[id] = true
		f.do(&fspb.DeleteRequest{Path: "/f"})
	}
}

func TestElectionsLeaveRoomForTheNextRestore(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	f := restore(t, saved(t, newFixture(t).Machine), now)
	for range 20 {
		now = now.Add(time.Millisecond)
		f.do(f.NewTimeline(now))
	}
	equal(t, f.BeginRestoreEpoch(now, founder), nil)
}

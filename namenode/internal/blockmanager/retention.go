package blockmanager

import (
	"context"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
)

const (
	// usageTimeout bounds the wait for freed space to show in heartbeats. On a busy
	// cluster some deletion is always under way.
	usageTimeout = 5 * time.Second
	// makeRoomTimeout bounds how long a writer waits for retained space to be freed.
	makeRoomTimeout = time.Minute
)

// expireDeleted releases deleted trees as their retention ends or the disks fill.
func (s *Steward) expireDeleted(ctx context.Context) {
	lastKept, _ := fsm.Read(s.State, (*fsm.View).KeptSpace) // a failed state stops the namenode
	s.reportedSpace.Store(lastKept)
	for backoff.Sleep(ctx, s.Roster.Interval()) == nil {
		s.reportedSpace.Store(lastKept) // each live datanode has sent a heartbeat since
		lastKept, _ = fsm.Read(s.State, (*fsm.View).KeptSpace)
		err := s.withReleaseLock(ctx, func() error {
			release, err := fsm.Read(s.State, func(v *fsm.View) *placement.Release {
				return placement.RoutineRelease(time.Now(), s.Retention, v.Retained().Names, s.Cluster(v))
			})
			if err != nil {
				return err
			}
			return s.release(ctx, release)
		})
		s.warn(ctx, "cannot expire deleted files", err)
	}
}

// demand describes a new block of a file that is open.
func demand(v *fsm.View, blockSize int64, replication int32) placement.Demand {
	others := max(0, v.CountLeases(placement.MaxWritersCounted+1)-1)
	return placement.Demand{BlockSize: blockSize, Replication: replication, OtherWriters: others}
}

// MayNeedRoom reports whether a writer should call MakeRoom before it starts a block.
func (s *Steward) MayNeedRoom(v *fsm.View, cluster placement.Cluster, blockSize int64, replication int32) bool {
	d := demand(v, blockSize, replication)
	d.Unreported = max(0, v.KeptSpace()-s.reportedSpace.Load())
	return cluster.RoomWouldHelp(d, v.Retained().Space)
}

// MakeRoom frees retained space, oldest first, for as long as a new block would be
// refused, or cut short by other writers, for the lack of it. It reports whether
// datanodes were found to be full.
func (s *Steward) MakeRoom(ctx context.Context, blockSize int64, replication int32) (wereFull bool) {
	ctx, cancel := context.WithTimeout(ctx, makeRoomTimeout)
	defer cancel()
	full := func() bool {
		helps, _ := fsm.Read(s.State, func(v *fsm.View) bool { // a failed state stops the namenode
			return s.Cluster(v).RoomWouldHelp(demand(v, blockSize, replication), v.Retained().Space)
		})
		wereFull = wereFull || helps
		return helps
	}
	// A datanode may have filled since its last heartbeat, or space that is being freed
	// already may be enough. So nothing is given up before the heartbeats are current.
	full()
	s.awaitUsage(ctx)
	err := s.withReleaseLock(ctx, func() (err error) {
		for space := blockSize * int64(replication); err == nil && full(); space *= 2 {
			err = s.release(ctx, placement.UrgentRelease(space))
		}
		return err
	})
	s.warn(ctx, "cannot free deleted files for a writer", err)
	return wereFull
}

// withReleaseLock keeps two releases from each making up for the same shortage.
func (s *Steward) withReleaseLock(ctx context.Context, work func() error) error {
	select {
	case s.releasing <- struct{}{}:
		defer func() { <-s.releasing }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// release hands the trees that r takes to the reaper. If some go early it waits to
// see the effect, so that the next decision gives up no more than is needed.
func (s *Steward) release(ctx context.Context, r *placement.Release) error {
	for {
		through, err := fsm.Read(s.State, func(v *fsm.View) (through uint64) {
			for tree := range v.OldestRetained {
				if !r.Takes(time.UnixMilli(tree.DeletedMs), tree.Names, tree.Space) {
					break
				}
				through = tree.Index
			}
			return through
		})
		if err != nil {
			return err
		}
		if through == 0 {
			break
		}
		op := &fsmpb.Command_ReleaseDeleted{ReleaseDeleted: &fsmpb.ReleaseDeleted{Through: through}}
		if _, err := s.term.Propose(ctx, &fsmpb.Command{Op: op}); err != nil {
			return err
		}
	}
	if r.Early {
		s.Log.Warn("gave up the oldest deleted files early, since space is short; they can no longer be undeleted")
		s.awaitUsage(ctx)
	}
	return nil
}

// awaitUsage waits until the live datanodes' heartbeats show all space that has been
// released, or usageTimeout has passed.
func (s *Steward) awaitUsage(ctx context.Context) {
	var deletedBy time.Time // when the last replica was seen to be gone
	deadline := time.Now().Add(usageTimeout)
	for time.Now().Before(deadline) && backoff.Sleep(ctx, s.Roster.Interval()/10) == nil {
		done, err := fsm.Read(s.State, func(v *fsm.View) bool {
			live := placement.Filter(s.Cluster(v), placement.Node.Live)
			if deletedBy.IsZero() {
				if !v.HasOrphans() && !slices.ContainsFunc(live, func(n placement.Node) bool { return v.HasTombstones(n.Number) }) {
					deletedBy = time.Now()
				}
				return false
			}
			return !slices.ContainsFunc(live, func(n placement.Node) bool {
				return s.Roster.Lookup(n.Info.StorageId).LastContact.Before(deletedBy)
			})
		})
		if done || err != nil {
			return
		}
	}
}

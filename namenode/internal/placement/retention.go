package placement

import "time"

const (
	// MinRetention is how long a deleted tree is kept for undelete even when space or the number of
	// retained names is past its high-water mark.
	MinRetention = time.Hour
	// MaxRetainedNames is the number of deleted files and directories kept for undelete beyond which the oldest are
	// freed early, because they take room on the namenodes' disks however small they are.
	MaxRetainedNames = 10_000_000
	// Deleted files that are kept for undelete are freed early when less than 1/freeShare of the datanodes' capacity
	// is free.
	freeShare = 10
	// Each periodic release of deleted trees frees only 1/roundsPerShortage of the missing space,
	// and the next one measures again, because datanodes that share a disk each report the same
	// shortage.
	roundsPerShortage = 4
)

// A Release decides which of the deleted trees that are kept for undelete to free, oldest first.
type Release struct {
	expired time.Time // a tree deleted before this time is released
	fresh   time.Time // a tree deleted after this time is kept, unless it has expired
	// names and space are how many files and directories, and how many bytes, must still be freed, even from deleted
	// trees whose retention period is not over.
	names, space int64
	// Early reports whether some deleted tree was chosen to be freed before its retention period was over.
	Early bool
}

// RoutineRelease returns a Release of the deleted trees whose retention period is over. If the
// datanodes are nearly full, or more than MaxRetainedNames names are retained, it releases younger
// trees too, but none that was deleted within the last MinRetention.
func RoutineRelease(now time.Time, retention time.Duration, retainedNames int64, c Cluster) *Release {
	var lacking int64
	for _, n := range c {
		if n.Live() && !n.Draining() {
			lacking += n.Usage.GetCapacity()/freeShare - n.Usage.GetAvailable()
		}
	}
	return &Release{
		expired: now.Add(-retention),
		fresh:   now.Add(-MinRetention),
		names:   retainedNames - MaxRetainedNames,
		space:   (lacking + roundsPerShortage - 1) / roundsPerShortage,
	}
}

// UrgentRelease returns a Release that frees retained deleted trees of any age, until they add up
// to the given space.
func UrgentRelease(space int64) *Release { return &Release{space: space} }

// Includes reports whether to free the next deleted tree that is kept for undelete, and if so counts it as freed.
// Call it for each tree from the oldest on, and stop at the first false.
func (r *Release) Includes(deleted time.Time, names, space int64) bool {
	if deleted.After(r.expired) {
		if r.names <= 0 && r.space <= 0 || !r.fresh.IsZero() && deleted.After(r.fresh) {
			return false
		}
		r.Early = true
	}
	r.names -= names
	r.space -= space
	return true
}

// MinWriteReplicas returns the shortest pipeline with which a write may proceed.
func (c Cluster) MinWriteReplicas(replication int32) int {
	alive := Filter(c, func(n Node) bool { return !n.Dead() && !n.Draining() })
	return max(1, min(2, int(replication), len(alive)))
}

// MaxWritersCounted is the most open files whose next blocks are allowed for in deciding whether the datanodes have
// room for a new block. It is bounded because many open files may be idle.
const MaxWritersCounted = 16

// A Demand describes the disk space that a new block needs.
type Demand struct {
	BlockSize   int64
	Replication int32
	// OtherWriters is the number of other open files. Each of their writers may fill a block while
	// this block is written, and a disk that fills up in the middle of a block fails the write.
	OtherWriters int
	// Unreported is how many bytes the cluster's files have grown by since the datanodes last reported their free
	// space. The datanodes may therefore have that much less room than their reports say.
	Unreported int64
}

// RoomWouldHelp reports whether too few datanodes have room for the new block d, and enough of them might have room
// if the deleted files that are kept for undelete, which take retained bytes, were freed. The second condition
// keeps a block that could never fit from costing users their deleted files.
func (c Cluster) RoomWouldHelp(d Demand, retained int64) bool {
	// Leave room on each datanode for every replica of the other writers' blocks, because the
	// datanodes may all share one disk.
	copies := min(int(d.Replication), len(Filter(c, Node.Live)))
	room := d.BlockSize*int64(1+min(d.OtherWriters, MaxWritersCounted)*copies) + d.Unreported
	roomy := Filter(c, func(n Node) bool { return n.CanStore(room) })
	hopeful := Filter(c, func(n Node) bool { return n.CanStore(d.BlockSize - retained) })
	need := c.MinWriteReplicas(d.Replication)
	return retained > 0 && len(roomy) < need && len(hopeful) >= need
}

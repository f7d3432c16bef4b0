package placement

import "time"

const (
	// MinRetention is how long a deletion is kept even past the high-water mark.
	MinRetention = time.Hour
	// MaxRetainedNames is the high-water mark for retained files and directories,
	// which take room on the namenodes' disks however small they are.
	MaxRetainedNames = 10_000_000
	// Datanodes are past the high-water mark when less than one part in freeShare of
	// their capacity is free.
	freeShare = 10
	// One round frees a part of the space that is lacking, and the next measures again:
	// datanodes that share a disk each report the same shortage.
	roundsPerShortage = 4
)

// A Release chooses the deleted trees to give up, from the oldest on.
type Release struct {
	expired time.Time // a tree deleted before this goes
	fresh   time.Time // a tree deleted after this stays, unless it has expired
	// names and space are what is still to be freed early.
	names, space int64
	// Early reports whether some tree was chosen before it had expired.
	Early bool
}

// RoutineRelease gives up the trees whose retention is over. Past a high-water mark
// it gives up younger ones too, but none from the last MinRetention.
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

// UrgentRelease gives up trees of any age, until they add up to the given space.
func UrgentRelease(space int64) *Release { return &Release{space: space} }

// Takes reports whether the next oldest tree goes. Once one stays, the rest do.
func (r *Release) Takes(deleted time.Time, names, space int64) bool {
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

// WriteCopies returns the fewest datanodes that a write can do with.
func (c Cluster) WriteCopies(replication int32) int {
	alive := Filter(c, func(n Node) bool { return !n.Dead() && !n.Draining() })
	return max(1, min(2, int(replication), len(alive)))
}

// MaxWritersCounted bounds the open files for which room is kept, since many may be idle.
const MaxWritersCounted = 16

// A Demand is what a new block asks of the datanodes' disks.
type Demand struct {
	BlockSize   int64
	Replication int32
	// OtherWriters is the number of other open files. Each may fill a block meanwhile, and
	// a disk that fills in the middle of a block fails the write.
	OtherWriters int
	// Unreported is the space that may have been taken since the last heartbeats.
	Unreported int64
}

// RoomWouldHelp reports whether too few datanodes have room for d, and enough of them
// might take its block if the retained space were freed. A block that is too large
// for the disks in any case must not cost anyone their deleted files.
func (c Cluster) RoomWouldHelp(d Demand, retained int64) bool {
	copies := min(int(d.Replication), len(Filter(c, Node.Live))) // the datanodes may share one disk
	room := d.BlockSize*int64(1+min(d.OtherWriters, MaxWritersCounted)*copies) + d.Unreported
	roomy := Filter(c, func(n Node) bool { return n.Takes(room) })
	hopeful := Filter(c, func(n Node) bool { return n.Takes(d.BlockSize - retained) })
	need := c.WriteCopies(d.Replication)
	return retained > 0 && len(roomy) < need && len(hopeful) >= need
}

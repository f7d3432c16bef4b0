package placement

import (
	"cmp"
	"slices"

	"github.com/tusk/tusk/namenode/internal/fsmpb"
)

// A Priority ranks the blocks that need work, like the levels of HDFS's low-redundancy queues. The
// lowest value is served first.
type Priority int

// The priorities, most urgent first.
const (
	LastReplica     Priority = iota // at most one replica is left, and more are wanted
	TwoReplicas                     // two replicas are left, and more are wanted
	UnderReplicated                 // three or more replicas are left, and more are wanted
	HasExcess                       // there are enough replicas, and some to delete or move
	Healthy
)

// A Health describes the replicas of a closed block.
type Health struct {
	// Counted are the nodes that have a valid replica and are neither dead nor draining. Sources are
	// the live nodes that have a valid replica, draining or not, from which the block can be copied.
	Counted, Sources []Node
	// Missing is how many more replicas the block needs.
	Missing int
	// SingleRack means that the block has enough replicas and a replication above one, but all
	// replicas are on one rack. After a copy to another rack, one of them becomes excess.
	SingleRack bool
	// Excess are the live nodes whose replicas are to be deleted, once the nodes in Survivors have
	// confirmed their own replicas.
	Excess, Survivors []Node
}

// Examine returns the health of b. A block that is open, or nil because it was deleted, counts as
// healthy.
func (c Cluster) Examine(b *fsmpb.Block) Health {
	var h Health
	if b == nil || b.Open {
		return h
	}
	var leaving []Node
	for _, l := range b.Locations {
		switch n, good := c.Node(l.Node), l.State == fsmpb.Valid; {
		case good && !n.Dead() && !n.Draining():
			h.Counted = append(h.Counted, n)
		case good && n.Live():
			leaving = append(leaving, n)
		case n.Live():
			h.Excess = append(h.Excess, n)
		}
	}
	wanted := c.TargetReplicas(b.Replication)
	h.Missing = max(0, wanted-len(h.Counted))
	h.SingleRack = h.Missing == 0 && b.Replication > 1 && OneRack(h.Counted)
	// A replica on a silent node (one that misses heartbeats but is not yet dead) counts, so the
	// block is not re-replicated yet. But that node cannot confirm its replica, so no other replica
	// is deleted as excess on the strength of it.
	h.Survivors = Filter(h.Counted, Node.Live)
	h.Sources = slices.Concat(h.Survivors, leaving)
	for len(h.Survivors) > int(b.Replication) {
		i := leastNeeded(h.Survivors)
		h.Excess = append(h.Excess, h.Survivors[i])
		h.Survivors = slices.Delete(h.Survivors, i, i+1)
	}
	if len(h.Survivors) >= wanted {
		h.Excess = append(h.Excess, leaving...)
	} else {
		h.Survivors = append(h.Survivors, leaving...)
	}
	return h
}

// Move returns the nodes that would hold b after the balancer moved a replica from one node to
// another. It returns nil if b is not healthy, if to cannot take the replica, or if the move would
// bring all replicas onto one rack.
func (c Cluster) Move(b *fsmpb.Block, from, to Node) []Node {
	h := c.Examine(b)
	others := Filter(h.Counted, func(n Node) bool { return n.Live() && n.Number != from.Number })
	fromHolds := from.Live() && slices.Contains(h.Counted, from)
	if h.Priority() != Healthy || !fromHolds || len(others) != int(b.Replication)-1 {
		return nil
	}
	after := slices.Concat(others, []Node{to})
	keepsRacks := h.SingleRack || b.Replication == 1 || !OneRack(after)
	if keepsRacks && b.On(to.Number) == nil && to.CanStore(b.Length) {
		return after
	}
	return nil
}

// leastNeeded chooses the replica to delete from a block that has too many. It returns the index in
// holders of the fullest node on the rack that has the most replicas.
func leastNeeded(holders []Node) int {
	crowd := map[string]int{}
	for _, n := range holders {
		crowd[n.Info.Rack]++
	}
	return slices.Index(holders, slices.MaxFunc(holders, func(a, b Node) int {
		return cmp.Or(crowd[a.Info.Rack]-crowd[b.Info.Rack], cmp.Compare(b.Usage.GetAvailable(), a.Usage.GetAvailable()))
	}))
}

// Priority says how soon the block needs work.
func (h Health) Priority() Priority {
	switch {
	case h.Missing > 0:
		return min(UnderReplicated, Priority(max(0, len(h.Counted)-1, len(h.Sources)-1)))
	case len(h.Excess) > 0:
		return HasExcess
	}
	return Healthy
}

// A Queue holds the IDs of blocks that need work, by priority, and first in, first out within each
// priority.
type Queue struct {
	limit  int
	levels [Healthy][]uint64
	queued map[uint64]Priority // each block's current priority; its entries in other levels are skipped
}

// NewQueue returns a Queue that holds up to limit blocks of each priority.
func NewQueue(limit int) *Queue { return &Queue{limit: limit, queued: map[uint64]Priority{}} }

// Push adds a block, or changes its priority. The priority Healthy removes the block. Push returns
// false if the queue for that priority is full.
func (q *Queue) Push(block uint64, u Priority) bool {
	switch was, ok := q.queued[block]; {
	case u == Healthy:
		delete(q.queued, block)
	case ok && was == u:
	case len(q.levels[u]) >= q.limit:
		return false
	default:
		q.queued[block] = u
		q.levels[u] = append(q.levels[u], block)
	}
	return true
}

// Pop removes the most urgent block. It reports false if there is none.
func (q *Queue) Pop() (uint64, bool) {
	for u := range Healthy {
		for len(q.levels[u]) > 0 {
			block := q.levels[u][0]
			q.levels[u] = q.levels[u][1:]
			if is, ok := q.queued[block]; ok && is == u {
				delete(q.queued, block)
				return block, true
			}
		}
	}
	return 0, false
}

// Len returns the number of blocks queued.
func (q *Queue) Len() int { return len(q.queued) }

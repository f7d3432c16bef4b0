package placement

import (
	"cmp"
	"slices"

	"github.com/tusk/tusk/namenode/internal/fsmpb"
)

// An Urgency ranks the blocks that need work. The lowest comes first.
type Urgency int

// The urgencies.
const (
	LastCopy Urgency = iota // at most one replica is left, and more are wanted
	TwoCopies
	Short
	Untidy // there is something to trim or move
	Healthy
)

// A Health is the condition of a closed block.
type Health struct {
	// Counted are the good replicas whose nodes are neither dead nor draining,
	// and Sources those whose nodes are live.
	Counted, Sources []Node
	// Missing is how many more should be counted.
	Missing int
	// Huddled means that it has enough replicas, and several, but all on one rack.
	// A copy to another rack makes one of them surplus.
	Huddled bool
	// Waste are the live nodes to trim, once Survivors have vouched for theirs.
	Waste, Survivors []Node
}

// Examine returns the condition of b. An open or deleted block is healthy.
func (c Cluster) Examine(b *fsmpb.Block) Health {
	var h Health
	if b == nil || b.Open {
		return h
	}
	var leaving []Node
	for _, l := range b.Locations {
		switch n, good := c.Node(l.Node), l.Standing == fsmpb.Good; {
		case good && !n.Dead() && !n.Draining():
			h.Counted = append(h.Counted, n)
		case good && n.Live():
			leaving = append(leaving, n)
		case n.Live():
			h.Waste = append(h.Waste, n)
		}
	}
	wanted := c.Wanted(b.Replication)
	h.Missing = max(0, wanted-len(h.Counted))
	h.Huddled = h.Missing == 0 && b.Replication > 1 && OneRack(h.Counted)
	// A silent node's replica keeps a block from being copied, but it cannot
	// vouch for it, and so makes no other replica surplus.
	h.Survivors = Filter(h.Counted, Node.Live)
	h.Sources = slices.Concat(h.Survivors, leaving)
	for len(h.Survivors) > int(b.Replication) {
		i := leastNeeded(h.Survivors)
		h.Waste = append(h.Waste, h.Survivors[i])
		h.Survivors = slices.Delete(h.Survivors, i, i+1)
	}
	if len(h.Survivors) >= wanted {
		h.Waste = append(h.Waste, leaving...)
	} else {
		h.Survivors = append(h.Survivors, leaving...)
	}
	return h
}

// Move returns who would hold b once it had moved from one node to another. It
// returns nil unless b is healthy, and would not be left on one rack by that.
func (c Cluster) Move(b *fsmpb.Block, from, to Node) []Node {
	h := c.Examine(b)
	others := Filter(h.Counted, func(n Node) bool { return n.Live() && n.Number != from.Number })
	if h.Urgency() != Healthy || !from.Live() || !slices.Contains(h.Counted, from) || len(others) != int(b.Replication)-1 {
		return nil
	}
	if after := slices.Concat(others, []Node{to}); b.On(to.Number) == nil && to.Takes(b.Length) && (h.Huddled || b.Replication == 1 || !OneRack(after)) {
		return after
	}
	return nil
}

// leastNeeded returns the index of the fullest node on the most crowded rack.
func leastNeeded(holders []Node) int {
	crowd := map[string]int{}
	for _, n := range holders {
		crowd[n.Info.Rack]++
	}
	return slices.Index(holders, slices.MaxFunc(holders, func(a, b Node) int {
		return cmp.Or(crowd[a.Info.Rack]-crowd[b.Info.Rack], cmp.Compare(b.Usage.GetAvailable(), a.Usage.GetAvailable()))
	}))
}

// Urgency says how soon the block needs work.
func (h Health) Urgency() Urgency {
	switch {
	case h.Missing > 0:
		return min(Short, Urgency(max(0, len(h.Counted)-1, len(h.Sources)-1)))
	case len(h.Waste) > 0:
		return Untidy
	}
	return Healthy
}

// A Queue holds blocks by urgency, and in order of arrival within one.
type Queue struct {
	limit  int
	levels [Healthy][]uint64
	queued map[uint64]Urgency // a level's other entries are outdated
}

// NewQueue returns a Queue that holds up to limit blocks of each urgency.
func NewQueue(limit int) *Queue { return &Queue{limit: limit, queued: map[uint64]Urgency{}} }

// Push adds a block, or moves it to another urgency. It reports false if there
// was no room.
func (q *Queue) Push(block uint64, u Urgency) bool {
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

// Package balancer plans the block moves of "tusk rebalance", which even out the datanodes. It does
// no I/O.
//
// A datanode's share of all stored bytes is in proportion to its capacity. Every move brings two
// datanodes nearer to their shares, so a plan always comes to an end.
package balancer

import (
	"cmp"
	"slices"
)

// A Node is a datanode, with its used and available space in bytes.
type Node struct {
	ID              string
	Used, Available int64
}

// A Move asks to move blocks between two nodes.
type Move struct {
	From, To string
	// After is the block ID at which the last search of From's blocks, for blocks to send to To,
	// ended. The next search resumes there.
	After uint64
	// Enough is the number of bytes that would bring one of the two datanodes to its share. Moving
	// more than Most bytes would leave them no nearer to their shares than they are now.
	Enough, Most int64
}

type node struct {
	id                string
	excess, tolerance int64
}

type pair struct{ from, to string }

// A Plan tracks each datanode's distance from its share as moves are made. It does not see what
// clients write or delete meanwhile.
type Plan struct {
	nodes     []*node
	after     map[pair]uint64
	exhausted map[pair]bool
}

// New returns a Plan that ends when each datanode is within tolerance of its share, as a fraction
// of that share, or when no block can be moved to help.
func New(nodes []Node, tolerance float64) *Plan {
	var used, room float64
	for _, n := range nodes {
		used, room = used+float64(n.Used), room+float64(n.Used+n.Available)
	}
	p := &Plan{after: map[pair]uint64{}, exhausted: map[pair]bool{}}
	for _, n := range nodes {
		share := used * float64(n.Used+n.Available) / max(room, 1)
		p.nodes = append(p.nodes, &node{n.ID, n.Used - int64(share), int64(share * tolerance)})
	}
	return p
}

// Next returns moves that can run at once, or none when the plan has ended.
func (p *Plan) Next() (moves []Move) {
	slices.SortStableFunc(p.nodes, func(a, b *node) int { return cmp.Compare(b.excess, a.excess) })
	taken := map[*node]bool{}
	for _, from := range p.nodes {
		for _, to := range slices.Backward(p.nodes) {
			if from.excess <= 0 || to.excess >= 0 {
				break
			}
			k := pair{from.id, to.id}
			uneven := from.excess > from.tolerance || -to.excess > to.tolerance
			if uneven && !taken[to] && !p.exhausted[k] {
				taken[to] = true
				moves = append(moves, Move{from.id, to.id, p.after[k], min(from.excess, -to.excess), from.excess - to.excess - 1})
				break
			}
		}
	}
	return moves
}

// Moved records how many bytes m carried, and next, the block ID at which the search for blocks to
// move ended. A next of zero means that m.From has no more blocks to send to m.To.
func (p *Plan) Moved(m Move, bytes int64, next uint64) {
	k := pair{m.From, m.To}
	p.after[k], p.exhausted[k] = next, next == 0
	for _, n := range p.nodes {
		switch n.id {
		case m.From:
			n.excess -= bytes
		case m.To:
			n.excess += bytes
		}
	}
}

// Excess returns the bytes that nodes hold beyond their shares, and whether every
// node is within the tolerance.
func (p *Plan) Excess() (bytes int64, even bool) {
	even = true
	for _, n := range p.nodes {
		bytes += max(0, n.excess)
		even = even && max(n.excess, -n.excess) <= n.tolerance
	}
	return bytes, even
}

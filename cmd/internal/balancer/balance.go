// Package balancer plans the moves that even out datanodes. It is pure.
//
// A node's share of all that is stored is in proportion to its room. Every move
// brings two nodes nearer to theirs, so a plan always comes to an end.
package balancer

import (
	"cmp"
	"slices"
)

// A Node is a datanode, in bytes.
type Node struct {
	ID              string
	Used, Available int64
}

// A Move asks to move blocks between two nodes.
type Move struct {
	From, To string
	// After is where the last search through From's blocks for To ended.
	After uint64
	// Enough would bring one of them to its share. More than Most would leave
	// them no nearer than they are.
	Enough, Most int64
}

type node struct {
	id            string
	excess, slack int64
}

type pair struct{ from, to string }

// A Plan follows the moves that are made. It does not see other writes.
type Plan struct {
	nodes []*node
	after map[pair]uint64
	spent map[pair]bool
}

// New returns a Plan that ends when each node is within a fraction of its share,
// or no block can help.
func New(nodes []Node, tolerance float64) *Plan {
	var used, room float64
	for _, n := range nodes {
		used, room = used+float64(n.Used), room+float64(n.Used+n.Available)
	}
	p := &Plan{after: map[pair]uint64{}, spent: map[pair]bool{}}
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
			if k := (pair{from.id, to.id}); !taken[to] && !p.spent[k] && (from.excess > from.slack || -to.excess > to.slack) {
				taken[to] = true
				moves = append(moves, Move{from.id, to.id, p.after[k], min(from.excess, -to.excess), from.excess - to.excess - 1})
				break
			}
		}
	}
	return moves
}

// Moved records the bytes that a Move carried, and where its search ended: at
// zero if there is nothing more to find.
func (p *Plan) Moved(m Move, bytes int64, next uint64) {
	k := pair{m.From, m.To}
	p.after[k], p.spent[k] = next, next == 0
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
		even = even && max(n.excess, -n.excess) <= n.slack
	}
	return bytes, even
}

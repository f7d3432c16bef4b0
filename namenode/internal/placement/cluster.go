// Package placement makes the leader's decisions about replicas: block placement, which blocks are
// re-replicated or trimmed and in what order, the length at which an open block is recovered, and
// which deleted trees are released.
//
// The package is pure: it does no I/O, reads no clock, and takes its random numbers from the
// caller.
package placement

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/tusk/tusk/proto/fspb"
)

// A Node is a datanode as the leader sees it. It must not be modified.
type Node struct {
	Number uint64
	Info   *fspb.Datanode // the datanode's registration, with its liveness filled in
	Usage  *fspb.Usage    // from the latest heartbeat; nil until one has arrived
}

// Live reports whether the datanode's heartbeats are arriving.
func (n Node) Live() bool { return n.Info.GetLiveness() == fspb.Liveness_LIVENESS_LIVE }

// Dead reports whether the node has been declared dead.
func (n Node) Dead() bool { return n.Info.GetLiveness() == fspb.Liveness_LIVENESS_DEAD }

// Draining reports whether the datanode is being decommissioned.
func (n Node) Draining() bool { return n.Info.GetDraining() }

// CanStore reports whether the node is live, is not draining, and has room for a block of the given
// size.
func (n Node) CanStore(size int64) bool {
	return n.Live() && !n.Draining() && n.Usage.GetAvailable() >= size
}

// A Cluster is every registered datanode, ordered by number.
type Cluster []Node

// Node returns the node with the given number. For an unknown number it returns a node that is
// neither live nor dead.
func (c Cluster) Node(number uint64) Node {
	i, ok := slices.BinarySearchFunc(c, number, func(n Node, number uint64) int { return cmp.Compare(n.Number, number) })
	if !ok {
		return Node{Number: number, Info: &fspb.Datanode{}}
	}
	return c[i]
}

// Nodes returns the nodes with the given numbers, in that order.
func (c Cluster) Nodes(numbers []uint64) []Node {
	nodes := make([]Node, len(numbers))
	for i, number := range numbers {
		nodes[i] = c.Node(number)
	}
	return nodes
}

// TargetReplicas returns how many replicas a block should have: its replication, or the number of
// datanodes that are neither forgotten nor draining if that is less, but at least one.
func (c Cluster) TargetReplicas(replication int32) int {
	members := 0
	for i := 0; i < len(c) && members < int(replication); i++ {
		if !c[i].Info.Forgotten && !c[i].Draining() {
			members++
		}
	}
	return max(1, members)
}

// OneRack reports whether the nodes all share a rack.
func OneRack(nodes []Node) bool {
	return !slices.ContainsFunc(nodes, func(n Node) bool { return n.Info.Rack != nodes[0].Info.Rack })
}

// Filter returns the nodes that keep accepts.
func Filter(nodes []Node, keep func(Node) bool) []Node {
	var kept []Node
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

// Numbers returns the nodes' numbers.
func Numbers(nodes []Node) []uint64 {
	numbers := make([]uint64, len(nodes))
	for i, n := range nodes {
		numbers[i] = n.Number
	}
	return numbers
}

// SortForReader sorts a block's holders into the order in which a client on the node named reader
// should try them. Live nodes come first, then silent nodes, then dead ones. Within each group the
// reader's own node comes first, and then its rack. Ties are shuffled, to spread the readers of a
// popular block.
func (c Cluster) SortForReader(holders []Node, reader string, random *rand.Rand) {
	var rack string
	if i := slices.IndexFunc(c, func(n Node) bool { return n.Info.Name == reader }); i >= 0 {
		rack = c[i].Info.Rack
	}
	distance := func(n Node) int {
		switch {
		case n.Info.Name == reader:
			return 0
		case n.Info.Rack == rack:
			return 1
		}
		return 2
	}
	random.Shuffle(len(holders), func(i, j int) { holders[i], holders[j] = holders[j], holders[i] })
	slices.SortStableFunc(holders, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Info.Liveness, b.Info.Liveness), distance(a)-distance(b))
	})
}

package placement

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// A replica costs a node more the less space it has and the busier it is, by
	// these factors at most.
	maxSpaceCost = 8
	maxLoadCost  = 2
	// busyTransfers is the load that doubles the cost.
	busyTransfers = 32
	// maxDebt keeps a node that had to take many blocks, being the writer's own
	// or alone in its rack, from being shunned for long afterwards.
	maxDebt = 2 * maxSpaceCost * maxLoadCost
)

// A Placer chooses datanodes for replicas. Each replica adds to its node's debt,
// and the next goes to the node with the least, so equal nodes fill evenly
// where a random choice would leave some with twice the others' share.
type Placer struct {
	random *rand.Rand
	debt   map[uint64]float64
}

// NewPlacer returns a Placer that breaks ties with random.
func NewPlacer(random *rand.Rand) *Placer {
	return &Placer{random: random, debt: map[uint64]float64{}}
}

// Place returns up to count of the candidates, to hold a block beside the nodes
// that have it. The one named writer comes first. The block is put on a second
// rack as soon as it can be.
func (p *Placer) Place(candidates, have []Node, count int, writer string) []Node {
	if len(candidates) == 0 {
		return nil
	}
	roomiest, floor := int64(1), p.debt[candidates[0].Number]
	for _, n := range candidates {
		roomiest, floor = max(roomiest, n.Usage.GetAvailable()), min(floor, p.debt[n.Number])
	}
	for _, n := range candidates {
		p.debt[n.Number] -= floor
	}

	left, holders := slices.Clone(candidates), slices.Clone(have)
	for range min(count, len(candidates)) {
		i := slices.IndexFunc(left, func(n Node) bool { return n.Info.Name == writer })
		if i < 0 || len(holders) > 0 {
			i = slices.Index(left, p.leastIndebted(Spreading(left, holders)))
		}
		n := left[i]
		space := min(maxSpaceCost, float64(roomiest)/float64(max(1, n.Usage.GetAvailable())))
		load := min(maxLoadCost, 1+float64(n.Usage.GetTransfers())/busyTransfers)
		p.debt[n.Number] = min(maxDebt, p.debt[n.Number]+space*load)
		left, holders = slices.Delete(left, i, i+1), append(holders, n)
	}
	return holders[len(have):]
}

func (p *Placer) leastIndebted(nodes []Node) (best Node) {
	least := math.Inf(1)
	for _, n := range nodes {
		// The jitter varies which nodes share blocks, so that a dead node's
		// blocks are copied again from many others.
		if debt := p.debt[n.Number] + p.random.Float64(); debt < least {
			best, least = n, debt
		}
	}
	return best
}

// Spreading returns the candidates that would put a block on a second rack, if
// its holders share one and there are any. Otherwise it returns them all.
func Spreading(candidates, holders []Node) []Node {
	elsewhere := func(n Node) bool { return n.Info.Rack != holders[0].Info.Rack }
	if len(holders) == 0 || !OneRack(holders) || !slices.ContainsFunc(candidates, elsewhere) {
		return candidates
	}
	return Filter(candidates, elsewhere)
}

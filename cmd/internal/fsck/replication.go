package fsck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tusk/tusk/proto/fspb"
)

// Settled reports whether the block needs no replica added or removed. An open block counts as settled.
func (b Block) Settled() bool { return b.Open || b.Live == b.Wanted }

// Obstacle explains why the block cannot reach its replication target with these datanodes, or returns "" if
// it can. A datanode whose heartbeats are overdue is not an obstacle: it will come back, or be declared dead.
func (b Block) Obstacle(nodes []*fspb.DatanodeReport) string {
	if b.Settled() {
		return ""
	}
	if !slices.ContainsFunc(b.Replicas, func(r Replica) bool { return r.State == "live" || r.State == "silent" }) {
		return b.Problem()
	}
	var unusable []string
	for _, report := range nodes {
		n := report.GetNode()
		holds := slices.ContainsFunc(b.Replicas, func(r Replica) bool { return r.Addr == n.GetAddr() })
		switch {
		case n.GetLiveness() == fspb.Liveness_LIVENESS_DEAD:
			unusable = append(unusable, n.GetName()+" is dead")
		case n.GetDraining():
			unusable = append(unusable, n.GetName()+" is draining")
		case n.GetLiveness() == fspb.Liveness_LIVENESS_LIVE && !holds && report.GetUsage().GetAvailable() < b.Size:
			unusable = append(unusable, n.GetName()+" is full")
		}
	}
	if len(nodes)-len(unusable) >= b.Wanted {
		return ""
	}
	return fmt.Sprintf("%s cannot have %d copies while %s; it gets them once that is fixed or a worker is added",
		b.Name, b.Wanted, strings.Join(unusable, " and "))
}

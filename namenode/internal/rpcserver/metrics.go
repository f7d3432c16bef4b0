package rpcserver

import (
	"context"

	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// Metrics adds this namenode's own metrics to p and, if it is the leader, those of the file system.
func (s *Service) Metrics(ctx context.Context, p *metrics.Page) {
	_, cluster, err := s.leaderView(nil)
	p.Gauge("namenode_leader", "Whether this namenode is the leader.").Bool(err == nil)
	applied := int64(s.cfg.State.Applied())
	p.Gauge("namenode_applied_index", "The last log entry that this namenode has applied.").Int(applied)
	if err != nil {
		return
	}
	datanodes := p.Gauge("datanodes", "Registered datanodes, by state.")
	for state, liveness := range map[string]fspb.Liveness{
		"live":   fspb.Liveness_LIVENESS_LIVE,
		"silent": fspb.Liveness_LIVENESS_SILENT,
		"dead":   fspb.Liveness_LIVENESS_DEAD,
	} {
		inState := placement.Filter(cluster, func(n placement.Node) bool {
			return n.Info.Liveness == liveness && !n.Info.Forgotten
		})
		datanodes.Int(int64(len(inState)), metrics.By("state", state))
	}
	var capacity, used, available int64
	for _, n := range placement.Filter(cluster, placement.Node.Live) {
		capacity += n.Usage.GetCapacity()
		used += n.Usage.GetUsed()
		available += n.Usage.GetAvailable()
	}
	p.Gauge("capacity_bytes", "Size of the live datanodes' disks.").Int(capacity)
	p.Gauge("used_bytes", "Space that replicas take on the live datanodes.").Int(used)
	p.Gauge("available_bytes", "Space that is left for new replicas.").Int(available)

	if count, err := s.CountBlocks(ctx, &fspb.CountBlocksRequest{}); err == nil {
		p.Gauge("blocks", "Closed blocks.").Int(count.Blocks)
		p.Gauge("missing_blocks", "Blocks with no valid replica on a live datanode.").Int(count.Missing)
		p.Gauge("under_replicated_blocks", "Blocks with at least one replica, but too few.").Int(count.UnderReplicated)
	}
}

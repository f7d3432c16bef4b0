package rpcserver

import (
	"context"
	"strings"

	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// Metrics describes this namenode and, if it leads, the file system.
func (s *Service) Metrics(ctx context.Context, p *metrics.Page) {
	_, cluster, err := s.survey(nil)
	p.Gauge("namenode_leader", "Whether this namenode leads.").Bool(err == nil)
	p.Gauge("namenode_applied_index", "The last log entry that this namenode has applied.").Int(int64(s.cfg.State.Applied()))
	if err != nil {
		return
	}
	datanodes := p.Gauge("datanodes", "Registered datanodes, by state.")
	for _, state := range []fspb.Liveness{fspb.Liveness_LIVENESS_LIVE, fspb.Liveness_LIVENESS_SILENT, fspb.Liveness_LIVENESS_DEAD} {
		in := placement.Filter(cluster, func(n placement.Node) bool { return n.Info.Liveness == state && !n.Info.Forgotten })
		datanodes.Int(int64(len(in)), metrics.By("state", strings.ToLower(strings.TrimPrefix(state.String(), "LIVENESS_"))))
	}
	var capacity, used, available int64
	for _, n := range placement.Filter(cluster, placement.Node.Live) {
		capacity, used, available = capacity+n.Usage.GetCapacity(), used+n.Usage.GetUsed(), available+n.Usage.GetAvailable()
	}
	p.Gauge("capacity_bytes", "Size of the live datanodes' disks.").Int(capacity)
	p.Gauge("used_bytes", "Space that their replicas take.").Int(used)
	p.Gauge("available_bytes", "Space that is left for new replicas.").Int(available)

	if count, err := s.CountBlocks(ctx, &fspb.CountBlocksRequest{}); err == nil {
		p.Gauge("blocks", "Closed blocks.").Int(count.Blocks)
		p.Gauge("missing_blocks", "Blocks with no sound replica on a live datanode.").Int(count.Missing)
		p.Gauge("under_replicated_blocks", "Blocks with some, but fewer than repair aims at.").Int(count.UnderReplicated)
	}
}

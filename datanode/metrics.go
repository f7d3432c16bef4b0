package datanode

import (
	"context"

	"github.com/tusk/tusk/datanode/internal/xceiver"
	"github.com/tusk/tusk/internal/base/metrics"
)

// reportMetrics returns a function that adds the datanode's metrics to the /metrics page.
func reportMetrics(blocks *xceiver.Server) func(context.Context, *metrics.Page) {
	return func(_ context.Context, p *metrics.Page) {
		usage := blocks.Store.Usage()
		corrupt := int64(len(blocks.Store.Damaged()))
		p.Gauge("datanode_replicas", "Replicas on this datanode.").Int(usage.Replicas)
		p.Gauge("datanode_used_bytes", "Space that replicas take.").Int(usage.Used)
		p.Gauge("datanode_available_bytes", "Space left for new replicas, after the reserve.").Int(usage.Available)
		p.Gauge("datanode_damaged_replicas", "Replicas that are known to be corrupt.").Int(corrupt)
		p.Gauge("datanode_failed_folders", "Data directories that have failed.").Int(int64(usage.FailedFolders))
		p.Gauge("datanode_transfers", "Block transfers under way.").Int(int64(blocks.Transfers()))
	}
}

package clientprotocol

import (
	"context"

	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

func (d *Door) Defaults(ctx context.Context, _ *hadooppb.Empty) (*hadooppb.DefaultsReply, error) {
	settings, err := d.namespace.Settings(ctx, &fspb.SettingsRequest{})
	if err != nil {
		return nil, err
	}
	return &hadooppb.DefaultsReply{Defaults: &hadooppb.DefaultsReply_Defaults{
		BlockSize: &settings.BlockSize, Replication: &settings.Replication,
		Checksum: hadooppb.ChecksumType_CHECKSUM_TYPE_CRC32C.Enum(), ChunkSize: new(uint32(checksum.ChunkSize)),
		PacketSize: new(uint32(64 << 10)), BufferSize: new(uint32(4 << 10)), // those of HDFS
	}}, nil
}

// Capacity totals the live datanodes. The health of blocks takes a walk to count,
// so it is given as unknown.
func (d *Door) Capacity(ctx context.Context, _ *hadooppb.Empty) (*hadooppb.CapacityReply, error) {
	live, err := d.Datanodes(ctx, &hadooppb.DatanodesRequest{Filter: hadooppb.DatanodesRequest_FILTER_LIVE.Enum()})
	var capacity, used, available int64
	for _, n := range live.GetNodes() {
		capacity, used, available = capacity+n.GetCapacity(), used+n.GetUsed(), available+n.GetAvailable()
	}
	unknown := new(int64(-1))
	return &hadooppb.CapacityReply{
		Capacity: &capacity, Used: &used, Available: &available, ShortBlocks: unknown, CorruptBlocks: unknown, MissingBlocks: unknown,
	}, err
}

// Datanodes counts a node as live until it is declared dead, as HDFS does.
func (d *Door) Datanodes(ctx context.Context, req *hadooppb.DatanodesRequest) (*hadooppb.DatanodesReply, error) {
	resp, err := d.cluster.ListDatanodes(ctx, &fspb.ListDatanodesRequest{})
	reply := new(hadooppb.DatanodesReply)
	for _, report := range resp.GetDatanodes() {
		class := hadooppb.DatanodesRequest_FILTER_LIVE
		if report.Node.Liveness == fspb.Liveness_LIVENESS_DEAD {
			class = hadooppb.DatanodesRequest_FILTER_DEAD
		}
		if filter := req.GetFilter(); filter == class || filter == hadooppb.DatanodesRequest_FILTER_ALL {
			n, usage := datatransfer.DescribeNode(report.Node), report.Usage
			n.Capacity, n.Used, n.Available = new(usage.GetCapacity()), new(usage.GetUsed()), new(usage.GetAvailable())
			n.LastContactMs = &report.LastContactMs
			reply.Nodes = append(reply.Nodes, n)
		}
	}
	return reply, err
}

// role is the one call that this namenode answers for itself.
func (d *Door) role(ctx context.Context, _ *hadooppb.Empty) (*hadooppb.RoleReply, error) {
	status, err := d.cluster.Status(ctx, &fspb.StatusRequest{})
	role := hadooppb.RoleReply_ROLE_STANDBY
	if status.GetLeader() {
		role = hadooppb.RoleReply_ROLE_ACTIVE
	}
	return &hadooppb.RoleReply{Role: &role}, err
}

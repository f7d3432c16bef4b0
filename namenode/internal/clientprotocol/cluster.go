package clientprotocol

import (
	"context"

	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

func (s *Server) Defaults(ctx context.Context, _ *hadooppb.Empty) (*hadooppb.DefaultsReply, error) {
	settings, err := s.namespace.Settings(ctx, &fspb.SettingsRequest{})
	if err != nil {
		return nil, err
	}
	return &hadooppb.DefaultsReply{Defaults: &hadooppb.DefaultsReply_Defaults{
		BlockSize: &settings.BlockSize, Replication: &settings.Replication,
		Checksum: hadooppb.ChecksumType_CHECKSUM_TYPE_CRC32C.Enum(), ChunkSize: new(uint32(checksum.ChunkSize)),
		PacketSize: new(uint32(64 << 10)), BufferSize: new(uint32(4 << 10)), // the defaults of HDFS
	}}, nil
}

// Capacity sums the capacity and usage of the live datanodes. It reports the counts of unhealthy
// blocks as unknown, because counting them takes a scan of all blocks.
func (s *Server) Capacity(ctx context.Context, _ *hadooppb.Empty) (*hadooppb.CapacityReply, error) {
	live, err := s.Datanodes(ctx, &hadooppb.DatanodesRequest{Filter: hadooppb.DatanodesRequest_FILTER_LIVE.Enum()})
	var capacity, used, available int64
	for _, n := range live.GetNodes() {
		capacity, used, available = capacity+n.GetCapacity(), used+n.GetUsed(), available+n.GetAvailable()
	}
	unknown := new(int64(-1))
	return &hadooppb.CapacityReply{
		Capacity: &capacity, Used: &used, Available: &available,
		ShortBlocks: unknown, CorruptBlocks: unknown, MissingBlocks: unknown,
	}, err
}

// Datanodes lists the datanodes that match a filter. As in HDFS, a datanode counts as live until it
// is declared dead.
func (s *Server) Datanodes(ctx context.Context, req *hadooppb.DatanodesRequest) (*hadooppb.DatanodesReply, error) {
	resp, err := s.cluster.ListDatanodes(ctx, &fspb.ListDatanodesRequest{})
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

// role reports whether this namenode is active or standby. It is the only call that is not
// forwarded to the leader.
func (s *Server) role(ctx context.Context, _ *hadooppb.Empty) (*hadooppb.RoleReply, error) {
	status, err := s.cluster.Status(ctx, &fspb.StatusRequest{})
	role := hadooppb.RoleReply_ROLE_STANDBY
	if status.GetLeader() {
		role = hadooppb.RoleReply_ROLE_ACTIVE
	}
	return &hadooppb.RoleReply{Role: &role}, err
}

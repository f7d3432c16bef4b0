package rpcserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// maxNodesNamed is the most datanodes that an error about a shortage of datanodes lists by name.
const maxNodesNamed = 10

// AddBlock allocates a file's next block and chooses its pipeline. It proposes the Raft command
// even if the pipeline is too short, because the request may be a retry, and only the state
// machine's retry cache can tell whether it has already succeeded.
func (s *Service) AddBlock(ctx context.Context, req *fspb.AddBlockRequest) (*fspb.AddBlockResponse, error) {
	l, targets, err := s.findWriteTargets(ctx, req.Lease, req.Exclude)
	if err != nil {
		return nil, err
	}
	pipeline := l.Place(targets.usable(), nil, int(targets.file.GetReplication()), req.Node)
	r, err := s.closeBlock(ctx, blockEnd{req.Lease, req.Previous, req.Confirmed}, func(holders []string) *fsmpb.Command {
		op := &fsmpb.AddBlock{
			Lease: req.Lease, Previous: req.Previous, Confirmed: holders, Pipeline: placement.Numbers(pipeline),
		}
		return &fsmpb.Command{Op: &fsmpb.Command_AddBlock{AddBlock: op}}
	})
	if errors.Is(err, errcode.NoDatanodes) {
		err = targets.explainShortage(err)
	}
	if err != nil {
		return nil, err
	}
	l.leases.Renew(req.Lease.GetHolder())
	b, err := s.pipeline(ctx, l, fspb.BlockOperation_BLOCK_OPERATION_CREATE, r, targets.cluster)
	return &fspb.AddBlockResponse{Block: b}, err
}

// writeTargets is what the leader needs in order to choose datanodes for a file's next block, or a
// replacement datanode for its pipeline.
type writeTargets struct {
	cluster placement.Cluster
	file    *fspb.FileStatus // nil if the file no longer exists
	exclude []string         // storage IDs that the writer could not reach
}

// findWriteTargets returns the leader, and the datanodes among which to choose for a writer. If the
// write would fail for lack of space, it first frees the space that retained deleted files hold.
func (s *Service) findWriteTargets(
	ctx context.Context, lease *fspb.Lease, exclude []string,
) (*leader, writeTargets, error) {
	targets := writeTargets{exclude: exclude}
	var short bool
	l, _, err := s.leaderView(func(v *fsm.View, cluster placement.Cluster) {
		targets.cluster, targets.file = cluster, v.StatID(lease.GetFileId())
		if l := s.leading.Load(); l != nil && v.Retained().Space > 0 && v.HoldsLease(s.caller(ctx), lease) {
			short = len(targets.usable()) < cluster.MinWriteReplicas(targets.file.Replication) ||
				l.MayNeedRoom(v, cluster, targets.file.BlockSize, targets.file.Replication)
		}
	})
	if err == nil && short && l.MakeRoom(ctx, targets.file.BlockSize, targets.file.Replication) {
		targets.exclude = nil // the excluded datanodes may have rejected the writer only because they were full
		l, targets.cluster, err = s.leaderView(nil)
	}
	return l, targets, err
}

// usable returns the datanodes to which the writer can send a block.
func (targets writeTargets) usable() []placement.Node {
	return placement.Filter(targets.cluster, func(n placement.Node) bool {
		return n.CanStore(targets.file.GetBlockSize()) && !slices.Contains(targets.exclude, n.Info.StorageId)
	})
}

// whyUnusable says why a writer cannot send a block to a datanode, and what the operator can do
// about it. It returns empty strings for a usable datanode.
func (targets writeTargets) whyUnusable(n placement.Node) (reason, remedy string) {
	const restart = `bring back those that are down ("tusk up" on a local cluster)`
	switch size := targets.file.GetBlockSize(); {
	case n.Dead():
		return "is dead", restart
	case !n.Live():
		return "is not sending heartbeats", restart
	case n.Draining():
		return "is draining", `cancel a drain ("tusk drain --cancel")`
	case !n.CanStore(size):
		free := humanize.IBytes(uint64(max(0, n.Usage.GetAvailable())))
		return fmt.Sprintf("has %s free, less than a block of %s", free, humanize.IBytes(uint64(size))),
			`free some space ("hdfs rm -skipTrash"), use a smaller block size`
	case slices.Contains(targets.exclude, n.Info.StorageId):
		return "could not be reached by the writer", "check that the writer's machine can reach their addresses"
	}
	return "", ""
}

// explainShortage adds to a NoDatanodes error the reason why each datanode could not be used.
func (targets writeTargets) explainShortage(err error) error {
	if len(targets.cluster) == 0 {
		return fmt.Errorf("%w: none has registered; start a worker", err)
	}
	var reasons, remedies []string
	for _, n := range targets.cluster {
		reason, remedy := targets.whyUnusable(n)
		if reason == "" || n.Info.Forgotten || len(reasons) == maxNodesNamed {
			continue
		}
		reasons = append(reasons, fmt.Sprintf("%s at %s %s", n.Info.Name, n.Info.Addr, reason))
		if !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	if len(reasons) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s; %s, or add a worker", err, strings.Join(reasons, ", "), strings.Join(remedies, ", "))
}

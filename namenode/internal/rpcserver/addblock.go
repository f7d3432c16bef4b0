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

// maxNodesNamed bounds the datanodes that one error names.
const maxNodesNamed = 10

// AddBlock proposes even a pipeline that is too short, since only the state
// machine can tell whether the request has succeeded before.
func (s *Service) AddBlock(ctx context.Context, req *fspb.AddBlockRequest) (*fspb.AddBlockResponse, error) {
	l, at, err := s.surveyForWrite(ctx, req.Lease, req.Exclude)
	if err != nil {
		return nil, err
	}
	pipeline := l.Place(at.usable(), nil, int(at.file.GetReplication()), req.Node)
	op := &fsmpb.AddBlock{Lease: req.Lease, Previous: req.Previous, Confirmed: req.Confirmed, Pipeline: placement.Numbers(pipeline)}
	r, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_AddBlock{AddBlock: op}})
	if errors.Is(err, errcode.NoDatanodes) {
		err = at.explainShortage(err)
	}
	if err != nil {
		return nil, err
	}
	l.Renew(req.Lease.GetHolder())
	return &fspb.AddBlockResponse{Block: l.pipeline(r, at.cluster)}, nil
}

// A writeSurvey is what decides where a file's next replica can go.
type writeSurvey struct {
	cluster placement.Cluster
	file    *fspb.FileStatus // nil if it is gone
	exclude []string         // storage IDs that the writer could not reach
}

// surveyForWrite is survey for a writer who needs datanodes. If the write would be
// refused for lack of space, it first frees the space that deleted files hold.
func (s *Service) surveyForWrite(ctx context.Context, lease *fspb.Lease, exclude []string) (*leader, writeSurvey, error) {
	at := writeSurvey{exclude: exclude}
	var short bool
	l, _, err := s.survey(func(v *fsm.View, cluster placement.Cluster) {
		at.cluster, at.file = cluster, v.StatID(lease.GetFileId())
		if l := s.leading.Load(); l != nil && v.Retained().Space > 0 && v.HoldsLease(s.caller(ctx), lease) {
			short = len(at.usable()) < cluster.WriteCopies(at.file.Replication) ||
				l.MayNeedRoom(v, cluster, at.file.BlockSize, at.file.Replication)
		}
	})
	if err == nil && short && l.MakeRoom(ctx, at.file.BlockSize, at.file.Replication) {
		at.exclude = nil // those may have turned the writer away only because they were full
		l, at.cluster, err = s.survey(nil)
	}
	return l, at, err
}

// usable returns the datanodes to which the writer can send a block.
func (at writeSurvey) usable() []placement.Node {
	return placement.Filter(at.cluster, func(n placement.Node) bool {
		return n.Takes(at.file.GetBlockSize()) && !slices.Contains(at.exclude, n.Info.StorageId)
	})
}

// whyUnusable says why a writer cannot send a block to a datanode, and what would
// mend that. It returns empty strings for a usable one.
func (at writeSurvey) whyUnusable(n placement.Node) (reason, remedy string) {
	const restart = `bring back those that are down ("tusk up" on a local cluster)`
	switch size := at.file.GetBlockSize(); {
	case n.Dead():
		return "is dead", restart
	case !n.Live():
		return "is not sending heartbeats", restart
	case n.Draining():
		return "is draining", `cancel a drain ("tusk drain --cancel")`
	case !n.Takes(size):
		free := humanize.IBytes(uint64(max(0, n.Usage.GetAvailable())))
		return fmt.Sprintf("has %s free, less than a block of %s", free, humanize.IBytes(uint64(size))),
			`free some space ("hdfs rm -skipTrash"), use a smaller block size`
	case slices.Contains(at.exclude, n.Info.StorageId):
		return "could not be reached by the writer", "check that the writer's machine can reach their addresses"
	}
	return "", ""
}

// explainShortage adds to a refusal why each datanode was passed over.
func (at writeSurvey) explainShortage(err error) error {
	if len(at.cluster) == 0 {
		return fmt.Errorf("%w: none has registered; start a worker", err)
	}
	var reasons, remedies []string
	for _, n := range at.cluster {
		reason, remedy := at.whyUnusable(n)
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

package rpcserver

import (
	"cmp"
	"context"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/proto/fspb"
)

// The checks in this file detect a node whose directory belongs to another cluster, is an old copy,
// or is a copy of another node's.

// identifyTimeout is how long whatever runs at a datanode's recorded address has to identify itself.
const identifyTimeout = 2 * time.Second

// checkCluster refuses a node that belongs to another cluster.
func (s *Service) checkCluster(theirs string) error {
	if ours := s.cfg.State.ClusterID(); theirs != "" && ours != "" && theirs != ours {
		return errcode.WrongCluster.Errorf("its directory belongs to cluster %.64s, and these namenodes to %s; "+
			"name the right namenodes, or give it an empty directory", theirs, ours)
	}
	return nil
}

// checkRestoreEpoch stops this namenode if another node of its cluster knows of a later restore,
// which means that the cluster was restored without this namenode. If both namenodes went on
// trimming replicas, they could leave a block with none.
func (s *Service) checkRestoreEpoch(cluster string, epoch uint64) error {
	if cluster == "" || cluster != s.cfg.State.ClusterID() || epoch <= s.cfg.State.RestoreEpoch() {
		return nil
	}
	return s.cfg.State.Fail(errcode.Fenced.Errorf("the cluster has been restored or recovered without this namenode; " +
		"empty its directory to have it join afresh"))
}

// checkHistory stops this namenode, the leader, if a datanode has seen changes that the state
// lacks. The namenode's directory is then an old copy, and serving from it would silently lose
// those changes.
func (s *Service) checkHistory(ctx context.Context, l *leader, beat *fspb.HeartbeatRequest) error {
	contained, err := fsm.Read(s.cfg.State, func(v *fsm.View) bool {
		return v.Compare(beat.Position) == fsm.Contained && beat.ReplicaIndex <= v.Applied()
	})
	if err != nil || contained {
		return err
	}
	// A deposed leader also lacks changes, and may not know yet that it was deposed. Confirm
	// leadership before concluding that the directory was rolled back.
	if err := l.Confirm(ctx); err != nil {
		return err
	}
	d, err := s.datanode(beat.StorageId)
	if err != nil {
		return err
	}
	return s.cfg.State.Fail(errcode.Fenced.Errorf(`%s has been rolled back: it lacks changes that datanode %s has seen; `+
		`put the latest directory back, or if that is lost, stop every daemon and run "tusk recover" to go on from `+
		`this one, or "tusk restore" to go on from a backup`,
		s.cfg.Node.Dir(), cmp.Or(d.GetInfo().GetName(), beat.Addr)))
}

// checkHistories stops this namenode if a heartbeat that arrived before the term began shows that a
// datanode has seen changes that the state lacks (see checkHistory). Those heartbeats need checking
// because their datanodes already count as live.
func (s *Service) checkHistories(ctx context.Context, l *leader) error {
	for _, beat := range s.cfg.Heartbeats.LatestBeats() {
		if err := s.checkHistory(ctx, l, beat); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) ComparePosition(
	_ context.Context, req *fspb.ComparePositionRequest,
) (*fspb.ComparePositionResponse, error) {
	relation, err := fsm.Read(s.cfg.State, func(v *fsm.View) fsm.Relation { return v.Compare(req.Position) })
	return &fspb.ComparePositionResponse{
		RaftId:   s.cfg.Node.RaftID(),
		Position: s.cfg.State.Position(),
		Diverged: relation == fsm.Diverged,
	}, err
}

// checkNoClone refuses a datanode while another process serves its storage ID at the recorded address. The two
// would count as one node, and each would get only some of that node's replicas and deletion orders.
func (s *Service) checkNoClone(ctx context.Context, req *fspb.RegisterRequest) error {
	d, err := s.datanode(req.Node.StorageId)
	if err != nil || d == nil {
		return err
	}
	// Dial afresh, because a pooled connection may still be backing off after earlier failures.
	conn, err := rpc.Dial(d.Info.Addr, s.cfg.Secret)
	if err != nil {
		return nil //nolint:nilerr // no clone can be running at a malformed address
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	target := &fspb.Target{ClusterId: s.cfg.State.ClusterID(), StorageId: d.Info.StorageId}
	running, _ := fspb.NewDatanodeServiceClient(conn).Identify(ctx, &fspb.IdentifyRequest{Target: target})
	if running == nil || running.Instance == req.Instance {
		return nil
	}
	return errcode.Exists.Errorf("datanode %s has the identity of %s, which is running at %s, so one's directory is "+
		"a copy of the other's; empty the copy, and start its datanode again", req.Node.Name, d.Info.Name, d.Info.Addr)
}

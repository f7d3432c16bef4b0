package datanode

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// A namenode is a fake that implements only the calls that a datanode makes.
type namenode struct {
	fspb.UnimplementedClusterServiceServer
	fspb.UnimplementedNamespaceServiceServer
	addr string
	stop func()

	mu      sync.Mutex
	cluster string
	leads   bool
	again   bool // whether to ask datanodes to register again
	members []string
	nodes   map[string]*fspb.Datanode         // by name
	beats   map[string]*fspb.HeartbeatRequest // the latest, by storage ID
	streams int                               // the number of open heartbeat streams
	bad     []*fspb.ReportBadReplicaRequest

	revocations  []*fspb.Revocation
	restoreEpoch uint64
	clockAhead   time.Duration
	acceptOnce   bool  // accept the next token, whatever the refusal
	refusal      error // the answer to CheckBlockToken
}

func listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return l
}

func startNamenode(t testing.TB, l net.Listener, cluster string, leads bool) *namenode {
	n := &namenode{
		addr: l.Addr().String(), cluster: cluster, leads: leads,
		nodes: map[string]*fspb.Datanode{}, beats: map[string]*fspb.HeartbeatRequest{},
	}
	s := rpc.NewServer(secret)
	fspb.RegisterClusterServiceServer(s, n)
	fspb.RegisterNamespaceServiceServer(s, n)
	var serving sync.WaitGroup
	serving.Go(func() { _ = s.Serve(l) })
	n.stop = func() {
		s.Stop()
		serving.Wait()
	}
	t.Cleanup(n.stop)
	return n
}

func (n *namenode) with(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

// await waits until cond, which runs under the lock, holds.
func (n *namenode) await(t testing.TB, what string, cond func() bool) {
	t.Helper()
	await(t, what, func() (ok bool) {
		n.with(func() { ok = cond() })
		return ok
	})
}

func (n *namenode) Register(_ context.Context, req *fspb.RegisterRequest) (*fspb.RegisterResponse, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if id := req.GetClusterId(); id != "" && id != n.cluster {
		return nil, errcode.WrongCluster.Errorf("this is cluster %s, not %s", n.cluster, id)
	}
	n.nodes[req.GetNode().GetName()] = req.GetNode()
	return &fspb.RegisterResponse{ClusterId: n.cluster}, nil
}

func (n *namenode) Heartbeat(stream grpc.BidiStreamingServer[fspb.HeartbeatRequest, fspb.HeartbeatResponse]) error {
	n.with(func() { n.streams++ })
	defer n.with(func() { n.streams-- })
	for {
		req, err := stream.Recv()
		if err != nil {
			return err
		}
		resp := &fspb.HeartbeatResponse{IntervalMs: 50}
		n.with(func() {
			n.beats[req.GetStorageId()] = req
			resp.RegisterAgain = n.again
			resp.Revocations, resp.Era = slices.Clone(n.revocations), n.restoreEpoch
			resp.NowMs = time.Now().Add(n.clockAhead).UnixMilli()
			resp.Leader, resp.NamenodeAddrs = n.leads, slices.Clone(n.members)
		})
		if err := stream.Send(resp); err != nil {
			return err
		}
	}
}

func (n *namenode) ReportBadReplica(_ context.Context, req *fspb.ReportBadReplicaRequest) (*fspb.ReportBadReplicaResponse, error) {
	n.with(func() { n.bad = append(n.bad, req) })
	return new(fspb.ReportBadReplicaResponse), nil
}

func (n *namenode) CheckBlockToken(context.Context, *fspb.CheckBlockTokenRequest) (*fspb.CheckBlockTokenResponse, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.acceptOnce {
		n.acceptOnce = false
		return new(fspb.CheckBlockTokenResponse), nil
	}
	return new(fspb.CheckBlockTokenResponse), n.refusal
}

// A lease is a fake datatransfer.Namenode for the writer of one block.
type lease struct {
	block   *fspb.LocatedBlock // as the namenode has recorded it
	nodes   []*node
	issued  uint64
	joining []*fspb.Datanode // the datanodes added since the pipeline was last recorded
}

func (l *lease) widened() *fspb.LocatedBlock {
	return &fspb.LocatedBlock{Block: l.block.Block, Nodes: slices.Concat(l.block.Nodes, l.joining)}
}

func (l *lease) NewStamp(context.Context) (uint64, *fspb.BlockToken, error) {
	l.issued = max(l.issued, l.block.GetBlock().GetStamp()) + 1
	return l.issued, reopening(l.widened(), l.issued).Token, nil
}

func (l *lease) AddNode(_ context.Context, pipeline, exclude []string) (*fspb.Datanode, *fspb.BlockToken, error) {
	for _, n := range l.nodes {
		if !slices.Contains(slices.Concat(pipeline, exclude), n.GetStorageId()) {
			l.joining = append(l.joining, n.Datanode)
			return n.Datanode, token(l.widened(), opTransfer, func(c *fspb.BlockClaims) { c.Joining = c.Nodes[len(c.Nodes)-1] }), nil
		}
	}
	return nil, nil, errcode.NoDatanodes.Errorf("no spare datanode")
}

func (l *lease) UpdatePipeline(_ context.Context, stamp uint64, pipeline []string) error {
	if len(pipeline) < int(l.block.GetRequiredCopies()) {
		return errcode.NoDatanodes.Errorf("too few datanodes")
	}
	l.block.Block.Stamp, l.block.Nodes, l.joining = stamp, nil, nil
	for _, id := range pipeline {
		i := slices.IndexFunc(l.nodes, func(n *node) bool { return n.GetStorageId() == id })
		l.block.Nodes = append(l.block.Nodes, l.nodes[i].Datanode)
	}
	return nil
}

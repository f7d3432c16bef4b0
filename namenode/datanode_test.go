package namenode

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	finalized = fspb.ReplicaState_REPLICA_STATE_FINALIZED
	writing   = fspb.ReplicaState_REPLICA_STATE_WRITING
)

// fakeDatanodes is a cluster's datanodes. They implement DatanodeService, but store no bytes.
type fakeDatanodes struct {
	*cluster
	id string

	mu        sync.Mutex // guards every field of every datanode except info, port and stop
	datanodes map[string]*datanode
	// capacity, if set, is each datanode's capacity. Every replica uses a full block of it.
	capacity int64
	// gate, if set, holds up each copy until the test lets it through.
	gate func(context.Context, *fspb.LocatedBlock) error
}

type datanode struct {
	fspb.UnimplementedDatanodeServiceServer
	fakeDatanodes *fakeDatanodes
	info          *fspb.Datanode
	port          *port
	stop          func()

	up          bool
	notUpgraded bool   // the datanode knows only version 1 of block tokens
	checking    func() // if set, is called at each CheckReplica
	inventory   uint64
	replicas    map[uint64]*replica
	recoveries  []uint64 // the stamp of each BeginRecovery
	hung        bool     // the disk hangs, so checking or sending a replica blocks
}

type replica struct {
	*fspb.Replica
	index   uint64 // from the token that wrote it
	damaged bool
}

func (c *cluster) fakeDatanodes(n int) *fakeDatanodes {
	f := &fakeDatanodes{cluster: c, datanodes: map[string]*datanode{}}
	for range n {
		f.grow()
	}
	return f
}

func (f *fakeDatanodes) locked(fn func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fn()
}

func (f *fakeDatanodes) grow() { f.growOn("") }

func (f *fakeDatanodes) growOn(rack string) {
	name := fmt.Sprint("dn", len(f.datanodes))
	d := &datanode{fakeDatanodes: f, port: newPort(f.t), replicas: map[uint64]*replica{}}
	d.info = &fspb.Datanode{StorageId: name, Name: name, Rack: rack, Addr: d.port.Addr().String(), BlockTokenVersion: auth.TokenVersion}
	id := must(f.Register(f.ctx, &fspb.RegisterRequest{Node: d.info}))(f.t).ClusterId
	f.locked(func() { f.id, f.datanodes[name] = id, d })
	d.start()
}

// start starts the datanode, and returns once the leader considers it live.
func (d *datanode) start() {
	f := d.fakeDatanodes
	ctx, cancel := context.WithCancel(context.Background())
	server, l := rpc.NewServer(credential), d.port.lend()
	fspb.RegisterDatanodeServiceServer(server, d)
	f.locked(func() { d.up = true; d.inventory++ })
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(l) })
	for _, m := range f.namenodes {
		client := fspb.NewClusterServiceClient(f.direct(m))
		running.Go(func() {
			for backoff.Sleep(ctx, 5*time.Millisecond) == nil {
				d.beat(ctx, client)
			}
		})
	}
	d.stop = func() {
		f.locked(func() { d.up = false })
		cancel()
		server.Stop()
		running.Wait()
	}
	f.t.Cleanup(d.stop)
	d.await(fspb.Liveness_LIVENESS_LIVE)
}

func (d *datanode) await(want fspb.Liveness) {
	f := d.fakeDatanodes
	f.t.Helper()
	eventually(f.t, fmt.Sprint(d.info.Name, " to be ", want), func() bool {
		return slices.ContainsFunc(must(f.ListDatanodes(f.ctx, &fspb.ListDatanodesRequest{}))(f.t).Datanodes, func(r *fspb.DatanodeReport) bool {
			return r.Node.Name == d.info.Name && r.Node.Liveness == want
		})
	})
}

func (d *datanode) beat(ctx context.Context, namenode fspb.ClusterServiceClient) {
	stream, err := namenode.Heartbeat(ctx)
	for err == nil {
		req := &fspb.HeartbeatRequest{StorageId: d.info.StorageId, Usage: &fspb.Usage{Available: 1 << 30}}
		d.fakeDatanodes.locked(func() {
			req.ClusterId, req.Inventory = d.fakeDatanodes.id, d.inventory
			if !d.notUpgraded {
				req.BlockTokenVersion = auth.TokenVersion
			}
			if capacity := d.fakeDatanodes.capacity; capacity != 0 {
				req.Usage = &fspb.Usage{Capacity: capacity, Available: capacity - blockSize*int64(len(d.replicas))}
			}
		})
		_ = stream.Send(req) // Recv has the reason
		if _, err = stream.Recv(); err == nil {
			err = backoff.Sleep(ctx, 25*time.Millisecond)
		}
	}
}

// store writes a block down a pipeline.
func (f *fakeDatanodes) store(to *fspb.LocatedBlock, length int64, state fspb.ReplicaState) (*fspb.Block, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := &fspb.Block{Id: to.Block.Id, Stamp: to.Block.Stamp, Length: length}
	claims, err := auth.Secret(credential).OpenToken(f.id, to.Token)
	if err != nil {
		return nil, err
	}
	if claims.Block != b.Id || claims.Operation == fspb.BlockOperation_BLOCK_OPERATION_READ {
		return nil, errcode.Unauthenticated.Errorf("the token %v does not allow writing block %d", claims, b.Id)
	}
	for _, n := range to.Nodes {
		d := f.datanodes[n.StorageId]
		if !d.up {
			return nil, errcode.Unavailable.Errorf("%s is down", n.Name)
		}
		d.replicas[b.Id] = &replica{Replica: &fspb.Replica{Block: proto.CloneOf(b), State: state, VisibleLength: length}, index: claims.Index}
	}
	return b, nil
}

// describe returns a copy of a replica, or nil.
func (d *datanode) describe(block uint64, verify bool) (found *fspb.Replica, err error) {
	d.fakeDatanodes.locked(func() {
		if r := d.replicas[block]; d.hung {
			err = errcode.Unavailable.Errorf("the disk hangs")
		} else if r != nil && r.damaged && verify {
			err = errcode.Corrupt.Errorf("block %d fails its checksums", block)
		} else if r != nil {
			found = proto.CloneOf(r.Replica)
		}
	})
	return found, err
}

func (d *datanode) ListReplicas(_ *fspb.ListReplicasRequest, stream grpc.ServerStreamingServer[fspb.ListReplicasResponse]) error {
	var ids []uint64
	d.fakeDatanodes.locked(func() { ids = slices.Sorted(maps.Keys(d.replicas)) })
	for _, id := range ids {
		if r, _ := d.describe(id, false); r != nil {
			if err := stream.Send(&fspb.ListReplicasResponse{Replicas: []*fspb.Replica{r}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *datanode) DeleteReplicas(_ context.Context, req *fspb.DeleteReplicasRequest) (*fspb.DeleteReplicasResponse, error) {
	d.fakeDatanodes.locked(func() {
		for _, t := range req.Tombstones {
			if r := d.replicas[t.BlockId]; r != nil && r.index < t.Index {
				delete(d.replicas, t.BlockId)
			}
		}
	})
	return &fspb.DeleteReplicasResponse{}, nil
}

func (d *datanode) CheckReplica(_ context.Context, req *fspb.CheckReplicaRequest) (*fspb.CheckReplicaResponse, error) {
	var checking func()
	if d.fakeDatanodes.locked(func() { checking = d.checking }); checking != nil {
		checking()
	}
	r, err := d.describe(req.BlockId, req.Verify)
	return &fspb.CheckReplicaResponse{Replica: r}, err
}

func (d *datanode) CopyReplica(ctx context.Context, req *fspb.CopyReplicaRequest) (*fspb.CopyReplicaResponse, error) {
	b := req.Block.Block
	r, err := d.describe(b.Id, true)
	if err == nil && !proto.Equal(r.GetBlock(), b) {
		err = errcode.NotFound.Errorf("no such replica")
	}
	var gate func(context.Context, *fspb.LocatedBlock) error
	if d.fakeDatanodes.locked(func() { gate = d.fakeDatanodes.gate }); err == nil && gate != nil {
		err = gate(ctx, req.Block)
	}
	if err == nil {
		_, err = d.fakeDatanodes.store(req.Block, b.Length, finalized)
	}
	return &fspb.CopyReplicaResponse{}, err
}

func (d *datanode) BeginRecovery(_ context.Context, req *fspb.BeginRecoveryRequest) (*fspb.BeginRecoveryResponse, error) {
	d.fakeDatanodes.locked(func() { d.recoveries = append(d.recoveries, req.RecoveryStamp) })
	r, err := d.describe(req.BlockId, false)
	return &fspb.BeginRecoveryResponse{Replica: r}, err
}

func (d *datanode) FinishRecovery(_ context.Context, req *fspb.FinishRecoveryRequest) (*fspb.FinishRecoveryResponse, error) {
	d.fakeDatanodes.locked(func() {
		d.replicas[req.Block.Id].Replica = &fspb.Replica{Block: req.Block, State: finalized, VisibleLength: req.Block.Length}
	})
	return &fspb.FinishRecoveryResponse{}, nil
}

package clientprotocol

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// addBlockTries spans about three seconds, in which a cluster that has just
// started hears from its datanodes. Hadoop's writers do not wait for them.
const addBlockTries = 10

func has(flags uint32, flag hadooppb.OpenFlag) bool { return flags&uint32(flag) != 0 }

func (d *Door) create(ctx context.Context, req *hadooppb.CreateRequest) (*hadooppb.StatusReply, error) {
	if err := compat.CheckNew(req.GetPath()); err != nil {
		return nil, err
	}
	if policy := cmp.Or(req.GetErasureCoding(), req.GetStoragePolicy()); policy != "" {
		return nil, errcode.Unsupported.Errorf("Tusk has no erasure coding or storage policies; create the file without %.64q", policy)
	}
	if !has(req.GetFlags(), hadooppb.OpenFlag_OPEN_FLAG_CREATE) { // it may only overwrite
		if _, err := d.stat(ctx, req.GetPath()); err != nil {
			return nil, err
		}
	}
	resp, err := d.writers.Create(ctx, &fspb.CreateRequest{
		Path: compat.CleanPath(req.GetPath()), Holder: req.GetHolder(), Mode: mode(req.Permission),
		Replication: req.GetReplication(), BlockSize: req.GetBlockSize(),
		Overwrite: has(req.GetFlags(), hadooppb.OpenFlag_OPEN_FLAG_OVERWRITE), Parents: req.GetParents(),
	})
	if err != nil {
		return nil, compat.ForWriter(err, req.GetPath())
	}
	return &hadooppb.StatusReply{Status: describeStatus(resp.Status)}, nil
}

func (d *Door) append(ctx context.Context, req *hadooppb.AppendRequest) (*hadooppb.AppendReply, error) {
	resp, err := d.writers.Append(ctx, &fspb.AppendRequest{
		Path: compat.CleanPath(req.GetPath()), Holder: req.GetHolder(), NewBlock: has(req.GetFlags(), hadooppb.OpenFlag_OPEN_FLAG_NEW_BLOCK),
	})
	if err != nil {
		return nil, compat.ForWriter(err, req.GetPath())
	}
	reply := &hadooppb.AppendReply{Status: describeStatus(resp.Status)}
	if resp.Last != nil {
		reply.Last = describeBlock(resp.Last)
	}
	return reply, nil
}

// A writerRequest is about an open file.
type writerRequest interface {
	GetPath() string
	GetFileId() uint64
	GetHolder() string
}

func (d *Door) lease(ctx context.Context, req writerRequest) (*fspb.Lease, error) {
	if id := req.GetFileId(); id != 0 {
		return &fspb.Lease{FileId: id, Holder: req.GetHolder()}, nil
	}
	status, err := d.stat(ctx, req.GetPath())
	return &fspb.Lease{FileId: status.GetId(), Holder: req.GetHolder()}, err
}

// holders returns the storage IDs at which to record a block that has ended.
func (d *Door) holders(ctx context.Context, lease *fspb.Lease, ended *fspb.Block) ([]string, error) {
	if ended.GetLength() == 0 {
		return nil, nil // there is none, or it is dropped
	}
	pipeline, err := d.writers.InspectPipeline(ctx, &fspb.InspectPipelineRequest{Lease: lease})
	if err != nil {
		return nil, err
	}
	return confirm(pipeline, ended)
}

func (d *Door) addBlock(ctx context.Context, req *hadooppb.AddBlockRequest) (_ *hadooppb.BlockReply, err error) {
	add := &fspb.AddBlockRequest{Previous: datatransfer.ParseBlock(req.Previous), Exclude: storageIDs(req.Exclude)}
	if add.Lease, err = d.lease(ctx, req); err != nil {
		return nil, err
	}
	if add.Confirmed, err = d.holders(ctx, add.Lease, add.Previous); err != nil {
		return nil, err
	}
	// A refusal is remembered, so each try has an ID of its own. A retry of the
	// call goes through the same IDs, and so finds the try that succeeded.
	_, id := rpc.EnsureRequestID(ctx, rand.Text)
	pace := backoff.Backoff{Min: 50 * time.Millisecond, Max: time.Second}
	for try := 1; ; try++ {
		resp, err := d.writers.AddBlock(rpc.WithRequestID(ctx, id+"."+strconv.Itoa(try)), add)
		if err == nil {
			return &hadooppb.BlockReply{Block: describeBlock(resp.Block)}, nil
		}
		if !errors.Is(err, errcode.NoDatanodes) || try == addBlockTries || pace.Wait(ctx) != nil {
			return nil, err
		}
	}
}

func (d *Door) abandonBlock(ctx context.Context, req *hadooppb.AbandonBlockRequest) (*hadooppb.Empty, error) {
	lease, err := d.lease(ctx, req)
	if err == nil {
		_, err = d.writers.AbandonBlock(ctx, &fspb.AbandonBlockRequest{Lease: lease, BlockId: req.Block.GetId()})
	}
	return &hadooppb.Empty{}, err
}

// bare returns a block on no nodes, which is the form of several replies.
func bare(b *hadooppb.Block, token *fspb.BlockToken) *hadooppb.LocatedBlock {
	return &hadooppb.LocatedBlock{Block: b, Offset: new(int64(-1)), Corrupt: new(false), Token: datatransfer.DescribeToken(token)}
}

// addNode replies with the pipeline as it is if no node is spare. The writer's
// own settings then decide whether it goes on.
func (d *Door) addNode(ctx context.Context, req *hadooppb.AddNodeRequest) (*hadooppb.BlockReply, error) {
	lease, err := d.lease(ctx, req)
	if err != nil {
		return nil, err
	}
	resp, err := d.writers.AddPipelineNode(ctx, &fspb.AddPipelineNodeRequest{
		Lease: lease, BlockId: req.Block.GetId(), Pipeline: storageIDs(req.Pipeline), Exclude: storageIDs(req.Exclude),
	})
	if err != nil && !errors.Is(err, errcode.NoDatanodes) {
		return nil, err
	}
	b := bare(req.Block, resp.GetToken())
	for _, n := range req.Pipeline {
		addToPipeline(b, n)
	}
	if err == nil {
		addToPipeline(b, datatransfer.DescribeNode(resp.Node))
	}
	return &hadooppb.BlockReply{Block: b}, nil
}

func (d *Door) newStamp(ctx context.Context, req *hadooppb.BlockRequest) (*hadooppb.BlockReply, error) {
	resp, err := d.writers.NewStamp(ctx, &fspb.NewStampRequest{Lease: &fspb.Lease{Holder: req.GetHolder()}, BlockId: req.Block.GetId()})
	if err != nil {
		return nil, err
	}
	req.Block.Stamp = &resp.Stamp
	return &hadooppb.BlockReply{Block: bare(req.Block, resp.Token)}, nil
}

func (d *Door) updatePipeline(ctx context.Context, req *hadooppb.UpdatePipelineRequest) (*hadooppb.Empty, error) {
	update := &fspb.UpdatePipelineRequest{Lease: &fspb.Lease{Holder: req.GetHolder()}, BlockId: req.Block.GetId(), Stamp: req.Block.GetStamp()}
	for _, n := range req.Pipeline {
		update.Pipeline = append(update.Pipeline, n.GetUuid())
	}
	_, err := d.writers.UpdatePipeline(ctx, update)
	return &hadooppb.Empty{}, err
}

// flushed records no more than is synced. Readers see the rest all the same.
func (d *Door) flushed(ctx context.Context, req *hadooppb.FlushedRequest) (*hadooppb.Empty, error) {
	lease, err := d.lease(ctx, req)
	if err != nil {
		return nil, err
	}
	pipeline, err := d.writers.InspectPipeline(ctx, &fspb.InspectPipelineRequest{Lease: lease})
	if err != nil {
		return nil, err
	}
	if open, synced := pipeline.Block, syncedPart(pipeline, req.GetLastBlockLength()); synced > open.GetLength() {
		open.Length = synced
		_, err = d.writers.RecordLength(ctx, &fspb.RecordLengthRequest{Lease: lease, Last: open})
	}
	if errors.Is(err, errcode.Fenced) || errors.Is(err, errcode.Invalid) {
		err = nil // Java's streamer runs beside this call, and has moved on
	}
	return &hadooppb.Empty{}, err
}

func (d *Door) complete(ctx context.Context, req *hadooppb.CompleteRequest) (_ *hadooppb.BoolReply, err error) {
	complete := &fspb.CompleteRequest{Last: datatransfer.ParseBlock(req.Last)}
	if complete.Lease, err = d.lease(ctx, req); err != nil {
		return nil, err
	}
	if complete.Confirmed, err = d.holders(ctx, complete.Lease, complete.Last); err != nil {
		return nil, err
	}
	_, err = d.writers.Complete(ctx, complete)
	return outcome(err)
}

func (d *Door) renewLease(ctx context.Context, req *hadooppb.RenewLeaseRequest) (*hadooppb.Empty, error) {
	_, err := d.writers.RenewLease(ctx, &fspb.RenewLeaseRequest{Holder: req.GetHolder()})
	return &hadooppb.Empty{}, err
}

func (d *Door) recoverLease(ctx context.Context, req *hadooppb.PathRequest) (*hadooppb.BoolReply, error) {
	resp, err := d.writers.RecoverLease(ctx, &fspb.RecoverLeaseRequest{Path: compat.CleanPath(req.GetPath())})
	return &hadooppb.BoolReply{Value: new(resp.GetClosed())}, err
}

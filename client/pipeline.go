package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
)

// openBlock sets up the pipeline that the next byte goes to.
func (w *Writer) openBlock() (err error) {
	if b := w.reopened; b != nil {
		w.reopened, w.room = nil, w.blockSize-b.GetBlock().GetLength()
		w.block, err = w.client.transfers().Append(w.ctx, b, w.repairer(b))
		return err
	}
	w.room = w.blockSize

	// The first round avoids nodes that failed lately. Later ones give them
	// another chance, since there are no others.
	avoid := w.suspects.ids()
	var failures []*datatransfer.NodeError
	err = persist(w.ctx, errcode.NoDatanodes, datanodePatience, func() error {
		exclude := avoid
		avoid = nil
		for {
			err := w.addBlock(exclude)
			failure, ok := errors.AsType[*datatransfer.NodeError](err)
			if !ok || w.ctx.Err() != nil {
				return err
			}
			id := failure.Node.GetStorageId()
			exclude = append(exclude, id)
			w.suspects.add(failure.Node)
			failures = slices.DeleteFunc(failures, func(f *datatransfer.NodeError) bool { return f.Node.GetStorageId() == id })
			failures = append(failures, failure)
		}
	})
	if errors.Is(err, errcode.NoDatanodes) && len(failures) > 0 {
		return fmt.Errorf("%w (%s)", err, describe(failures)) // the namenode's message has the advice
	}
	return err
}

// addBlock allocates a block and sets up its pipeline. If a datanode fails, the
// block is given back and the error is a *datatransfer.NodeError.
func (w *Writer) addBlock(exclude []string) error {
	resp, err := w.client.writers.AddBlock(w.ctx, &fspb.AddBlockRequest{Lease: w.lease, Previous: w.last, Node: w.client.node, Exclude: exclude})
	if err != nil {
		return err
	}
	w.last = nil
	b := resp.GetBlock()
	if w.block, err = w.client.transfers().Create(w.ctx, b, w.repairer(b)); err == nil {
		return nil
	}
	if _, err := w.client.writers.AbandonBlock(w.ctx, &fspb.AbandonBlockRequest{Lease: w.lease, BlockId: b.GetBlock().GetId()}); err != nil {
		return err
	}
	return err
}

// closeBlock returns once the block is synced on its whole pipeline.
func (w *Writer) closeBlock() error {
	err := w.block.Close()
	for _, failure := range w.block.Failed() {
		w.suspects.add(failure.Node)
	}
	if err == nil {
		w.last, w.block = w.block.Block(), nil
	}
	return err
}

func (w *Writer) repairer(b *fspb.LocatedBlock) repairer {
	return repairer{w.client.writers, w.lease, b.GetBlock().GetId()}
}

// A repairer is the namenode as the pipeline of one block sees it.
type repairer struct {
	writers fspb.WriterServiceClient
	lease   *fspb.Lease
	block   uint64
}

func (r repairer) NewStamp(ctx context.Context) (uint64, *fspb.BlockToken, error) {
	resp, err := r.writers.NewStamp(ctx, &fspb.NewStampRequest{Lease: r.lease, BlockId: r.block})
	return resp.GetStamp(), resp.GetToken(), err
}

// rejoinPause lets the namenode notice that a node which has just failed is down,
// before it is given another chance.
const rejoinPause = 250 * time.Millisecond

func (r repairer) AddNode(ctx context.Context, pipeline, exclude []string) (*fspb.Datanode, *fspb.BlockToken, error) {
	req := &fspb.AddPipelineNodeRequest{Lease: r.lease, BlockId: r.block, Pipeline: pipeline, Exclude: exclude}
	resp, err := r.writers.AddPipelineNode(ctx, req)
	if errors.Is(err, errcode.NoDatanodes) && backoff.Sleep(ctx, rejoinPause) == nil {
		req.Exclude = nil
		err = persist(ctx, errcode.NoDatanodes, datanodePatience, func() (err error) {
			resp, err = r.writers.AddPipelineNode(ctx, req)
			return err
		})
	}
	return resp.GetNode(), resp.GetToken(), err
}

func (r repairer) UpdatePipeline(ctx context.Context, stamp uint64, pipeline []string) error {
	_, err := r.writers.UpdatePipeline(ctx, &fspb.UpdatePipelineRequest{Lease: r.lease, BlockId: r.block, Stamp: stamp, Pipeline: pipeline})
	return err
}

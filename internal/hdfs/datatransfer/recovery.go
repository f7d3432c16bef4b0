package datatransfer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

const (
	// maxRecoveries bounds the pipelines in a row that acknowledge nothing.
	maxRecoveries = 5
	// maxSpares bounds the new nodes that one recovery tries.
	maxSpares = 8
	// restartPatience is how long a pipeline of one node waits for it to be back.
	restartPatience = 5 * time.Second
)

// A Namenode is what a Writer needs in order to recover, bound to its lease and
// block. Nodes are named by storage ID.
type Namenode interface {
	// NewStamp issues a stamp, which the block takes at UpdatePipeline.
	NewStamp(ctx context.Context) (uint64, *fspb.BlockToken, error)
	// AddNode chooses a node to join pipeline: one of exclude only for want of any
	// other. The error is of kind NoDatanodes if there is none.
	AddNode(ctx context.Context, pipeline, exclude []string) (*fspb.Datanode, *fspb.BlockToken, error)
	// UpdatePipeline records that every node of pipeline has taken stamp.
	UpdatePipeline(ctx context.Context, stamp uint64, pipeline []string) error
}

// mend replaces a broken pipeline and sends again what it had not acknowledged,
// or else ends the Writer. A node that had finalized its replica reopens it, so
// a failure during Close is no special case.
func (w *Writer) mend(cause *NodeError) {
	w.pipe.close()
	w.recoveries++
	var err error
	switch {
	case w.ctx.Err() != nil:
		err = context.Cause(w.ctx)
	case w.namenode == nil:
		err = cause
	case w.recoveries > maxRecoveries:
		err = fmt.Errorf("block %d made no progress through %d pipelines: %w", w.block.GetBlock().GetId(), w.recoveries, cause)
	case len(w.block.GetNodes()) == 1:
		err = w.reopenAlone()
	default:
		err = w.reopen(hadooppb.Stage_STAGE_STREAMING_RECOVERY, cause)
	}
	if err != nil {
		w.end(err)
		return
	}
	for _, p := range w.unacked {
		w.pipe.send(p)
	}
}

// reopenAlone asks the only node again, since there is nothing to lose: it may be
// restarting, or have given up on a writer that was suspended.
func (w *Writer) reopenAlone() error {
	only, failed := w.block.GetNodes()[0], len(w.failed)
	pace := backoff.Backoff{Min: 20 * time.Millisecond, Max: 500 * time.Millisecond}
	for deadline := time.Now().Add(restartPatience); ; {
		err := w.reopen(hadooppb.Stage_STAGE_STREAMING_RECOVERY, nil)
		away := len(w.block.GetNodes()) == 0 && unreachable(w.failed[len(w.failed)-1])
		if !away || time.Now().After(deadline) || pace.Wait(w.ctx) != nil {
			return err
		}
		w.block.Nodes, w.failed = []*fspb.Datanode{only}, w.failed[:failed]
	}
}

func unreachable(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, errcode.Unavailable)
}

// A recovery is one search for a pipeline that works.
type recovery struct {
	*Writer
	// exclude has the nodes that failed in this search. They may come back.
	exclude []string
	spares  int
}

// reopen sets up a pipeline under a new stamp, without the node that cause
// blames and any other that fails meanwhile.
func (w *Writer) reopen(stage hadooppb.Stage, cause *NodeError) error {
	r := recovery{Writer: w}
	for {
		if cause != nil {
			r.drop(cause)
		}
		if len(w.block.GetNodes()) == 0 {
			// The replicas of a file that was deleted are no fault of their nodes.
			if _, _, err := w.namenode.NewStamp(w.ctx); errors.Is(err, errcode.NotFound) || errors.Is(err, errcode.LeaseLost) {
				return err
			}
			return w.shortOfNodes("no datanode is left")
		}
		err := r.replenish()
		if err == nil {
			err = r.restamp(stage)
			if stage == hadooppb.Stage_STAGE_APPEND {
				stage = hadooppb.Stage_STAGE_APPEND_RECOVERY
			}
		}
		var ok bool
		if cause, ok = errors.AsType[*NodeError](err); !ok {
			if errors.Is(err, errcode.NoDatanodes) {
				return w.shortOfNodes(err.Error())
			}
			return err
		}
	}
}

func (r *recovery) drop(e *NodeError) {
	r.failed = append(r.failed, e)
	r.exclude = append(r.exclude, e.Node.GetStorageId())
	r.block.Nodes = slices.DeleteFunc(r.block.GetNodes(), func(n *fspb.Datanode) bool { return n == e.Node })
}

// replenish has a survivor copy its replica to new nodes, until the pipeline is
// long enough. If there are none, it is for the namenode to say whether the
// survivors will do: it asks for fewer once a node is declared dead.
func (r *recovery) replenish() error {
	for len(r.block.GetNodes()) < int(r.block.GetRequiredCopies()) && r.spares < maxSpares {
		r.spares++
		spare, token, err := r.namenode.AddNode(r.ctx, storageIDs(r.block.GetNodes()), r.exclude)
		if errors.Is(err, errcode.NoDatanodes) {
			r.spares = maxSpares
			break
		}
		if err != nil {
			return err
		}
		r.block.Token = token
		if err := r.admit(spare); err != nil {
			return err
		}
	}
	return nil
}

// admit adds a node to the pipeline, with a copy of the first one's replica. A
// node that was in the pipeline before may do without: at restamp it shows
// whether its own has all that was acknowledged.
func (r *recovery) admit(spare *fspb.Datanode) error {
	pair := []*fspb.Datanode{r.block.GetNodes()[0], spare}
	conn, _, err := r.client.call(r.ctx, pair, OpCopy, &hadooppb.CopyRequest{
		Header: r.client.header(pair[0], r.block), Targets: targets(pair[1:]),
	})
	switch e, blamed := errors.AsType[*NodeError](err); {
	case err == nil:
		conn.Close()
	case blamed && e.Node == spare && errors.Is(e, errcode.Fenced):
		err = nil // its own is ahead of the copy
	case blamed && e.Node != spare && slices.Contains(r.exclude, spare.GetStorageId()):
		// It is back just as the source has gone.
	default:
		return err
	}
	r.block.Nodes = append(r.block.Nodes, spare)
	return err
}

func (r *recovery) restamp(stage hadooppb.Stage) error {
	stamp, token, err := r.namenode.NewStamp(r.ctx)
	if err != nil {
		return err
	}
	r.block.Token = token
	pipe, err := r.client.openPipeline(r.ctx, r.block, Setup{
		Stage: stage, Checksum: r.kind, NewStamp: stamp,
		MinLength: r.block.GetBlock().GetLength(), MaxLength: r.current.Offset,
	})
	if err != nil {
		return err
	}
	if err := r.namenode.UpdatePipeline(r.ctx, stamp, storageIDs(r.block.GetNodes())); err != nil {
		pipe.close()
		return err
	}
	r.pipe, r.block.Block.Stamp = pipe, stamp
	return nil
}

// shortOfNodes returns the error of a Writer that has lost too many nodes.
func (w *Writer) shortOfNodes(problem string) error {
	reasons := []string{problem}
	for _, e := range w.failed {
		reasons = append(reasons, e.Error())
	}
	return errcode.NoDatanodes.Errorf("block %d cannot be written: %s", w.block.GetBlock().GetId(), strings.Join(reasons, "; "))
}

func storageIDs(nodes []*fspb.Datanode) []string {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.GetStorageId()
	}
	return ids
}

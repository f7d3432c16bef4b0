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
	// maxRecoveries is how many pipeline recoveries in a row a Writer tries without any packet
	// being acknowledged.
	maxRecoveries = 5
	// maxSpares limits the replacement datanodes that one recovery tries.
	maxSpares = 8
	// restartTimeout is how long a pipeline with a single datanode waits for that node to restart.
	restartTimeout = 5 * time.Second
)

// A Namenode provides the namenode calls that a Writer needs for pipeline recovery, bound to the Writer's
// lease and block. Datanodes are identified by storage ID.
type Namenode interface {
	// NewStamp issues a new generation stamp, which becomes the block's at UpdatePipeline. It is Hadoop's
	// updateBlockForPipeline.
	NewStamp(ctx context.Context) (uint64, *fspb.BlockToken, error)
	// AddNode chooses a datanode to join pipeline. It picks a node in exclude only if there is no other. The
	// error is of kind NoDatanodes if there is none at all.
	AddNode(ctx context.Context, pipeline, exclude []string) (*fspb.Datanode, *fspb.BlockToken, error)
	// UpdatePipeline records that every node of pipeline has given its replica the generation stamp.
	UpdatePipeline(ctx context.Context, stamp uint64, pipeline []string) error
}

// recoverPipeline replaces a broken pipeline and resends the unacknowledged packets, or else fails the
// Writer. A datanode that has already finalized its replica reopens it, so a failure during Close needs no
// special handling.
func (w *Writer) recoverPipeline(cause *NodeError) {
	w.pipe.close()
	w.recoveries++
	var err error
	switch {
	case w.ctx.Err() != nil:
		err = context.Cause(w.ctx)
	case w.namenode == nil:
		err = cause
	case w.recoveries > maxRecoveries:
		err = fmt.Errorf("block %d made no progress through %d pipelines: %w",
			w.block.GetBlock().GetId(), w.recoveries, cause)
	case len(w.block.GetNodes()) == 1:
		err = w.reopenSingleNode()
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

// reopenSingleNode retries a pipeline's only datanode, since dropping it would fail the write anyway. The
// node may be restarting, or may have timed out a writer that was suspended.
func (w *Writer) reopenSingleNode() error {
	only, failed := w.block.GetNodes()[0], len(w.failed)
	retry := backoff.Backoff{Min: 20 * time.Millisecond, Max: 500 * time.Millisecond}
	for deadline := time.Now().Add(restartTimeout); ; {
		err := w.reopen(hadooppb.Stage_STAGE_STREAMING_RECOVERY, nil)
		away := len(w.block.GetNodes()) == 0 && unreachable(w.failed[len(w.failed)-1])
		if !away || time.Now().After(deadline) || retry.Wait(w.ctx) != nil {
			return err
		}
		w.block.Nodes, w.failed = []*fspb.Datanode{only}, w.failed[:failed]
	}
}

func unreachable(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, errcode.Unavailable)
}

// A recovery holds the state of one pipeline recovery.
type recovery struct {
	*Writer
	// exclude lists the nodes that failed during this recovery. The namenode may still offer them again.
	exclude []string
	spares  int
}

// reopen sets up a pipeline under a new generation stamp, without the node that cause names or any other node
// that fails meanwhile.
func (w *Writer) reopen(stage hadooppb.Stage, cause *NodeError) error {
	r := recovery{Writer: w}
	for {
		if cause != nil {
			r.drop(cause)
		}
		if len(w.block.GetNodes()) == 0 {
			// Every datanode of the pipeline has failed, which also happens if the file was deleted
			// or its lease revoked. Ask the namenode, so as to report the real cause.
			if _, _, err := w.namenode.NewStamp(w.ctx); errors.Is(err, errcode.NotFound) || errors.Is(err, errcode.LeaseLost) {
				return err
			}
			return w.tooFewNodesError("no datanode is left")
		}
		err := r.addReplacements()
		if err == nil {
			err = r.restamp(stage)
			if stage == hadooppb.Stage_STAGE_APPEND {
				stage = hadooppb.Stage_STAGE_APPEND_RECOVERY
			}
		}
		var ok bool
		if cause, ok = errors.AsType[*NodeError](err); !ok {
			if errors.Is(err, errcode.NoDatanodes) {
				return w.tooFewNodesError(err.Error())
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

// addReplacements adds datanodes until the pipeline has the required number of copies. If no node is
// available, it leaves the namenode to decide whether the remaining nodes are enough: the namenode requires
// fewer once a node is declared dead.
func (r *recovery) addReplacements() error {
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
		if err := r.addNode(spare); err != nil {
			return err
		}
	}
	return nil
}

// addNode has the pipeline's first node copy its replica to the replacement datanode spare, and
// adds spare to the pipeline. A replacement that was in the pipeline before can join without the
// copy, because reopening the pipeline (restamp) then checks that its own replica has all the
// acknowledged bytes.
func (r *recovery) addNode(spare *fspb.Datanode) error {
	pair := []*fspb.Datanode{r.block.GetNodes()[0], spare}
	conn, _, err := r.client.call(r.ctx, pair, OpCopy, &hadooppb.CopyRequest{
		Header: r.client.header(pair[0], r.block), Targets: targets(pair[1:]),
	})
	switch e, named := errors.AsType[*NodeError](err); {
	case err == nil:
		conn.Close()
	case named && e.Node == spare && errors.Is(e, errcode.Fenced):
		err = nil // the replacement datanode already has a replica that is newer than the copy
	case named && e.Node != spare && slices.Contains(r.exclude, spare.GetStorageId()):
		// The copy's source failed, but the replacement datanode is a former member of the pipeline
		// that has come back with its own replica. Add it, and return the source's error.
	default:
		return err
	}
	r.block.Nodes = append(r.block.Nodes, spare)
	return err
}

// restamp gets a new generation stamp, opens a pipeline under it, and records the pipeline with the namenode.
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

// tooFewNodesError returns the error of a Writer that has lost too many datanodes, listing each node's
// failure.
func (w *Writer) tooFewNodesError(problem string) error {
	reasons := []string{problem}
	for _, e := range w.failed {
		reasons = append(reasons, e.Error())
	}
	return errcode.NoDatanodes.Errorf("block %d cannot be written: %s",
		w.block.GetBlock().GetId(), strings.Join(reasons, "; "))
}

func storageIDs(nodes []*fspb.Datanode) []string {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.GetStorageId()
	}
	return ids
}

package datatransfer

import (
	"context"
	"io"
	"io/fs"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// window limits the packets that are waiting for an ack, and therefore a Writer's memory.
const window = 32

// A Writer writes one block through a pipeline of datanodes, and recovers the pipeline when a node fails,
// like Hadoop's DataStreamer. It is not safe for concurrent use, and calls its Namenode only from the
// caller's goroutine: a pipeline that breaks while the Writer is idle is recovered by the next call that
// needs it.
//
// After an error the Writer cannot continue, and its resources are released as by Close or Abort.
type Writer struct {
	ctx      context.Context
	client   *Client
	namenode Namenode // nil disables pipeline recovery
	kind     checksum.Type

	// block holds the pipeline's nodes, the generation stamp that the namenode has recorded, and the length
	// that every node has acknowledged.
	block *fspb.LocatedBlock
	pipe  *pipeline

	current outgoingPacket   // the packet being filled; its buffer is allocated on first use
	unacked []outgoingPacket // sent but not yet acknowledged, oldest first

	failed     []*NodeError
	recoveries int // pipeline recoveries since the last ack
	err        error
}

func (c *Client) newWriter(ctx context.Context, b *fspb.LocatedBlock, nn Namenode) *Writer {
	w := &Writer{ctx: ctx, client: c, namenode: nn, kind: checksum.CRC32C, block: proto.CloneOf(b)}
	w.current.Offset = b.GetBlock().GetLength()
	return w
}

// Create starts writing the new block b to b.Nodes. If any node fails during setup, the error is a
// *NodeError. Cancelling ctx aborts the Writer.
func (c *Client) Create(ctx context.Context, b *fspb.LocatedBlock, nn Namenode) (*Writer, error) {
	w := c.newWriter(ctx, b, nn)
	setup := Setup{Stage: hadooppb.Stage_STAGE_CREATE, Checksum: w.kind}
	var err error
	if w.pipe, err = c.openPipeline(ctx, w.block, setup); err != nil {
		return nil, err
	}
	return w, nil
}

// Append reopens the finalized block b for writing at its end, under a new generation stamp, on whichever of
// b.Nodes work. Cancelling ctx aborts the Writer.
func (c *Client) Append(ctx context.Context, b *fspb.LocatedBlock, nn Namenode) (*Writer, error) {
	w := c.newWriter(ctx, b, nn)
	if err := w.reopen(hadooppb.Stage_STAGE_APPEND, nil); err != nil {
		return nil, err
	}
	return w, nil
}

// Copy sends a replica of b, read from r, to b.Nodes, and returns once they have synced it. Datanodes use it
// for re-replication and pipeline recovery. Errors from r are returned unwrapped.
func (c *Client) Copy(
	ctx context.Context, b *fspb.LocatedBlock, r io.Reader, kind checksum.Type, finalized bool,
) error {
	setup := Setup{Stage: hadooppb.Stage_STAGE_COPY_OPEN, Checksum: kind}
	if finalized {
		setup.Stage = hadooppb.Stage_STAGE_COPY_FINALIZED
	}
	pipe, err := c.openPipeline(ctx, b, setup)
	if err != nil {
		return err
	}
	w := &Writer{ctx: ctx, client: c, kind: kind, block: proto.CloneOf(b), pipe: pipe}
	defer w.Abort()
	if _, err := w.Fill(r, b.GetBlock().GetLength()); err != nil {
		return err
	}
	return w.Close()
}

func (w *Writer) Write(p []byte) (int, error) {
	total := 0
	for w.err == nil && total < len(p) {
		n := copy(w.room(), p[total:])
		total += n
		w.advance(n)
	}
	return total, w.err
}

// Fill writes limit bytes from r, reading directly into packet buffers. If r ends sooner, the error is
// io.EOF. Errors from r are returned unwrapped, and leave the Writer usable.
func (w *Writer) Fill(r io.Reader, limit int64) (int64, error) {
	var total int64
	for w.err == nil && total < limit {
		room := w.room()
		n, err := r.Read(room[:min(int64(len(room)), limit-total)])
		total += int64(n)
		w.advance(n)
		if err != nil && w.err == nil {
			return total, err
		}
	}
	return total, w.err
}

// Flush returns once every node holds all that was written, so that new readers
// see it.
func (w *Writer) Flush() error {
	if w.current.Len > 0 {
		w.send()
	}
	w.awaitAcks(0)
	return w.err
}

// Sync does what Flush does, and also waits until every datanode has synced the bytes to disk.
func (w *Writer) Sync() error {
	w.current.Sync = true
	w.send()
	return w.Flush()
}

// Close ends the block. Success means that it is finalized and synced on every
// node left in the pipeline.
func (w *Writer) Close() error {
	w.current.Last = true
	w.send()
	err := w.Flush()
	w.Abort()
	return err
}

// Abort drops the connections, and leaves the replicas as they are. It does
// nothing to a Writer that has ended.
func (w *Writer) Abort() { w.end(fs.ErrClosed) }

// Block returns the block's current generation stamp, and the length that every node has acknowledged.
func (w *Writer) Block() *fspb.Block { return proto.CloneOf(w.block.GetBlock()) }

// Failed returns the datanodes that were dropped from the pipeline, with their errors.
func (w *Writer) Failed() []*NodeError { return slices.Clone(w.failed) }

func (w *Writer) room() []byte {
	if w.current.buf == nil {
		w.current.buf = buffers.Get().(*buffer)
	}
	return w.current.room()
}

func (w *Writer) advance(n int) {
	w.current.Len += n
	if len(w.current.room()) == 0 {
		w.send()
	}
}

// send sends the current packet, once fewer than window packets are waiting for an ack.
func (w *Writer) send() {
	if w.awaitAcks(window - 1); w.err != nil {
		return
	}
	w.room() // an empty packet needs a buffer too
	p := w.current
	p.encode(w.kind)
	w.unacked = append(w.unacked, p)
	w.current = outgoingPacket{Header: Header{Offset: p.End(), Seqno: p.Seqno + 1}}
	w.pipe.send(p)
}

// awaitAcks processes the acks that have arrived, and waits for more until at most limit packets are
// unacknowledged. It recovers the pipeline if that has broken.
func (w *Writer) awaitAcks(limit int) {
	for w.err == nil && len(w.unacked) > 0 && (len(w.unacked) > limit || len(w.pipe.acked) > 0) {
		seqno, ok := <-w.pipe.acked
		switch oldest := w.unacked[0]; {
		case !ok:
			w.recoverPipeline(w.pipe.failure)
		case seqno != oldest.Seqno:
			err := errcode.Invalid.Errorf("acknowledged packet %d where %d was due", seqno, oldest.Seqno)
			w.recoverPipeline(&NodeError{w.block.GetNodes()[0], err})
		default:
			w.block.Block.Length, w.recoveries = oldest.End(), 0
			w.unacked = slices.Delete(w.unacked, 0, 1)
			buffers.Put(oldest.buf)
		}
	}
}

func (w *Writer) end(err error) {
	if w.err != nil {
		return
	}
	w.pipe.close()
	for _, p := range append(w.unacked, w.current) {
		if p.buf != nil {
			buffers.Put(p.buf)
		}
	}
	w.unacked, w.current, w.err = nil, outgoingPacket{}, err
}

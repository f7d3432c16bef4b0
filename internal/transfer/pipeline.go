package transfer

import (
	"context"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/checksum"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// A Setup says what a pipeline is to do with its replicas.
type Setup struct {
	Stage    hadooppb.Stage
	Checksum checksum.Type
	// A replica that is reopened must have a length within these bounds, and
	// takes NewStamp.
	MinLength, MaxLength int64
	NewStamp             uint64
}

// Connect sets up a pipeline through b.Nodes, and returns the connection to the
// first of them, which lasts until it is closed or ctx ends.
func (c *Client) Connect(ctx context.Context, b *fspb.LocatedBlock, s Setup) (*Conn, error) {
	nodes := b.GetNodes()
	if len(nodes) == 0 {
		return nil, fault.NoDatanodes.Errorf("block %d has no datanode to be written to", b.GetBlock().GetId())
	}
	conn, _, err := c.call(ctx, nodes, OpWrite, &hadooppb.WriteRequest{
		Header:       c.header(nodes[0], b),
		Targets:      targets(nodes[1:]),
		Stage:        &s.Stage,
		PipelineSize: new(uint32(len(nodes))),
		MinLength:    new(uint64(s.MinLength)),
		MaxLength:    new(uint64(s.MaxLength)),
		NewStamp:     &s.NewStamp,
		Checksum:     DescribeChecksum(s.Checksum),
	})
	return conn, err
}

// A pipeline is a Writer's connection to one chain of datanodes. It listens for
// acks and sends heartbeats, whatever the Writer is doing.
type pipeline struct {
	conn *Conn
	// acked yields the seqno of each packet that every node holds. It is closed
	// when the pipeline breaks, and failure then says why.
	acked   chan int64
	failure *NodeError

	cancel  context.CancelFunc
	workers sync.WaitGroup
}

func (c *Client) openPipeline(ctx context.Context, b *fspb.LocatedBlock, s Setup) (*pipeline, error) {
	ctx, cancel := context.WithCancel(ctx)
	conn, err := c.Connect(ctx, b, s)
	if err != nil {
		cancel()
		return nil, err
	}
	p := &pipeline{conn: conn, acked: make(chan int64, window), cancel: cancel}
	nodes := b.GetNodes()
	p.workers.Go(func() {
		p.failure = p.listen(nodes)
		cancel()
		close(p.acked)
	})
	p.workers.Go(func() { p.beat(ctx, min(c.timeout(), StallTimeout/4)) })
	return p, nil
}

func (p *pipeline) listen(nodes []*fspb.Datanode) *NodeError {
	for {
		ack := p.conn.ReadAck()
		switch {
		case ack.Err != nil && ack.Good < len(nodes):
			return &NodeError{nodes[ack.Good], ack.Err}
		case ack.Err != nil || ack.Good != len(nodes):
			return &NodeError{nodes[0], fault.Invalid.Errorf("answered for %d nodes of %d", ack.Good, len(nodes))}
		case ack.Seqno == Heartbeat:
			continue
		}
		select {
		case p.acked <- ack.Seqno:
		default:
			return &NodeError{nodes[0], fault.Invalid.Errorf("acknowledged more packets than were sent")}
		}
	}
}

func (p *pipeline) beat(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.send(Header{Seqno: Heartbeat}.Append(nil, 0))
		case <-ctx.Done():
			return
		}
	}
}

// send leaves failures to listen, which learns who is to blame.
func (p *pipeline) send(frame []byte) { _ = p.conn.Send(frame) }

func (p *pipeline) close() {
	p.conn.Close()
	p.cancel()
	p.workers.Wait()
}

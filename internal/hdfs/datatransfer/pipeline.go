package datatransfer

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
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
		return nil, errcode.NoDatanodes.Errorf("block %d has no datanode to be written to", b.GetBlock().GetId())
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
		Keep:         new(c.Pool != nil),
	})
	return conn, err
}

// A pipeline is a Writer's connection to one chain of datanodes. It listens for
// acks and sends heartbeats, whatever the Writer is doing.
type pipeline struct {
	conn *Conn
	// acked yields the seqno of each packet that every node holds. It is closed
	// after the last, or when the pipeline breaks, and failure then says why.
	acked   chan int64
	failure *NodeError

	last        atomic.Pointer[int64] // the seqno of the last packet, once that is sent
	stopBeating func()
	listener    sync.WaitGroup
}

func (c *Client) openPipeline(ctx context.Context, b *fspb.LocatedBlock, s Setup) (*pipeline, error) {
	conn, err := c.Connect(ctx, b, s)
	if err != nil {
		return nil, err
	}
	p := &pipeline{conn: conn, acked: make(chan int64, window)}
	p.stopBeating = Repeat(min(c.timeout(), StallTimeout/4), func() error { return conn.Send(Header{Seqno: Heartbeat}.Append(nil, 0)) })
	nodes := b.GetNodes()
	p.listener.Go(func() {
		defer close(p.acked)
		defer conn.Close()
		p.failure = p.listen(c, nodes)
	})
	return p, nil
}

// listen returns nil once the last packet is acknowledged.
func (p *pipeline) listen(c *Client, nodes []*fspb.Datanode) *NodeError {
	for {
		ack := p.conn.ReadAck()
		switch {
		case ack.Err != nil && ack.Good < len(nodes):
			return &NodeError{nodes[ack.Good], ack.Err}
		case ack.Err != nil || ack.Good != len(nodes):
			return &NodeError{nodes[0], errcode.Invalid.Errorf("answered for %d nodes of %d", ack.Good, len(nodes))}
		case ack.Seqno == Heartbeat:
			continue
		}
		last := p.last.Load()
		ended := last != nil && *last == ack.Seqno
		if ended {
			c.Keep(p.conn) // before the Writer hears, and closes it
		}
		select {
		case p.acked <- ack.Seqno:
		default:
			return &NodeError{nodes[0], errcode.Invalid.Errorf("acknowledged more packets than were sent")}
		}
		if ended {
			return nil
		}
	}
}

// send leaves failures to listen, which learns who is to blame.
func (p *pipeline) send(packet outgoing) {
	if packet.Last {
		p.stopBeating() // what follows it would be taken for a request
		p.last.Store(new(packet.Seqno))
	}
	_ = p.conn.Send(packet.sealed)
}

func (p *pipeline) close() {
	p.conn.Close()
	p.stopBeating()
	p.listener.Wait()
}

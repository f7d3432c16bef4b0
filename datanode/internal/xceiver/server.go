// Package xceiver is the datanode's end of the block transfer protocol, which
// package datatransfer describes.
//
// No byte of a replica is read or written without a valid block token, or in plain
// text by a peer outside the operator's networks. A peer that is malformed, oversized or
// stalled costs its own connection and no more.
package xceiver

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/proto/hadooppb"
)

const (
	// DefaultMaxTransfers is the default for Server.MaxTransfers.
	DefaultMaxTransfers = 2048
	// requestTimeout is how long a connection may take to send a whole request.
	requestTimeout = 10 * time.Second
	// diskPatience is how long a disk may take over one step before it counts
	// as hung. It is less than datatransfer.StallTimeout, so that the node is blamed
	// before its neighbours give up on the writer.
	diskPatience = 2 * time.Minute
	// minTimeout keeps a peer from asking for a flood of signs of life.
	minTimeout = 20 * time.Millisecond
)

// A Server serves the replicas of a store.
type Server struct {
	Store  *replicastore.Store
	Secret auth.Secret
	// Gate says from which networks peers may come in plain text.
	Gate compat.Gate
	Log  *slog.Logger
	// MaxTransfers bounds the connections that are served at once. More are
	// refused. Zero means DefaultMaxTransfers.
	MaxTransfers int

	transfers atomic.Int32
	idle      atomic.Int32      // those of them that await a request
	pool      datatransfer.Pool // of connections to the next nodes of pipelines
}

// Transfers returns the number of connections that are being served.
func (s *Server) Transfers() int32 { return s.transfers.Load() }

// Busy reports whether any request is being served.
func (s *Server) Busy() bool { return s.transfers.Load() > s.idle.Load() }

// Serve serves l until ctx ends, and returns once every transfer has.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	stopping := ctx
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = l.Close() })
	limit := cmp.Or(s.MaxTransfers, DefaultMaxTransfers)
	for {
		socket, err := l.Accept()
		if err != nil {
			if stopping.Err() != nil { // it ends a moment before ctx does
				return nil
			}
			return err
		}
		conn := datatransfer.NewConn(ctx, socket, datatransfer.StallTimeout)
		var refusal error
		if peer := socket.RemoteAddr().String(); s.Secret.NeedsTLS(peer) && !portmux.Encrypted(socket) {
			refusal = s.Gate.CheckPeer(peer)
		}
		if refusal == nil && int(s.transfers.Load()) >= limit {
			refusal = errcode.Limit.Errorf("this datanode is at its limit of %d transfers; try again later", limit)
		}
		if refusal != nil {
			// A reply this small never blocks on a new connection.
			_ = conn.SendMessage(datatransfer.NewReply(refusal))
			conn.Close()
			continue
		}
		s.transfers.Add(1)
		sessions.Go(func() {
			defer s.transfers.Add(-1)
			defer conn.Close()
			c := session{Server: s, conn: conn, nearby: portmux.SameMachine(s.Secret, socket)}
			if err := c.serve(ctx); err != nil && ctx.Err() == nil {
				s.Log.Info("transfer failed", "peer", socket.RemoteAddr().String(), "client", c.client, "block", c.subject.GetBlock().GetId(), "error", err)
			}
		})
	}
}

// A session is one connection, and the request that it is serving.
type session struct {
	*Server
	conn    *datatransfer.Conn
	nearby  bool // the peer is on this machine
	client  string
	subject *hadooppb.Subject
}

func (c *session) serve(ctx context.Context) error {
	for first := true; ; first = false {
		req, err := c.readRequest()
		if err != nil && !first {
			return nil // a client that kept its connection had no more use for it
		}
		switch req := req.(type) {
		case *hadooppb.WriteRequest:
			var kept bool
			if kept, err = c.write(ctx, req); !kept {
				return err
			}
		case *hadooppb.CopyRequest:
			return c.copy(ctx, req)
		case *hadooppb.ChecksumRequest:
			err = c.digest(req)
		case *hadooppb.ReadRequest:
			if err = c.read(req); err == nil && !c.kept() {
				return nil
			}
		default:
			return c.refuse(err)
		}
		if err != nil {
			return err
		}
	}
}

func (c *session) readRequest() (proto.Message, error) {
	c.idle.Add(1)
	defer c.idle.Add(-1)
	defer time.AfterFunc(requestTimeout, c.conn.Close).Stop()
	op, err := c.conn.ReadOp()
	if err != nil {
		return nil, err
	}
	var req proto.Message
	switch op {
	case datatransfer.OpWrite:
		req = new(hadooppb.WriteRequest)
	case datatransfer.OpRead:
		req = new(hadooppb.ReadRequest)
	case datatransfer.OpChecksum:
		req = new(hadooppb.ChecksumRequest)
	case datatransfer.OpCopy:
		req = new(hadooppb.CopyRequest)
	default:
		return nil, errcode.Unsupported.Errorf("data transfer operation %d is not supported", op)
	}
	if err := c.conn.ReadMessage(req); err != nil {
		return nil, err
	}
	return req, nil
}

// admit fails unless a request is meant for this node, and its token gives the
// access needed.
func (c *session) admit(client string, s *hadooppb.Subject, need auth.Access) (auth.Claims, error) {
	c.client, c.subject = client, s
	b, id := datatransfer.Locate(s, nil), c.Store.Identity()
	if err := id.Meant(b.GetClusterId(), s.GetDatanode()); err != nil {
		return auth.Claims{}, err
	}
	if b.GetBlock().GetLength() < 0 {
		return auth.Claims{}, errcode.Invalid.Errorf("block %d has an impossible length", b.GetBlock().GetId())
	}
	return c.Secret.CheckToken(id.ClusterID, b.GetToken(), b.GetBlock().GetId(), need, time.Now())
}

// refuse answers a request with err, which it returns.
func (c *session) refuse(err error) error {
	if c.conn.SendMessage(datatransfer.NewReply(err)) == nil {
		c.linger()
	}
	return err
}

// linger gives the peer a moment to read what it was sent last, and hang up.
func (c *session) linger() {
	defer time.AfterFunc(datatransfer.DefaultTimeout, c.conn.Close).Stop()
	c.conn.Drain()
}

// timeout returns the longest silence that the peer bears.
func (c *session) timeout() time.Duration {
	if ms := c.subject.GetTimeoutMs(); ms != 0 {
		return min(max(time.Duration(ms)*time.Millisecond, minTimeout), datatransfer.StallTimeout)
	}
	return datatransfer.DefaultTimeout
}

// downstream returns a client that is as patient with the next node as the peer
// is with this one.
func (c *session) downstream() *datatransfer.Client {
	return &datatransfer.Client{Name: c.client, Secret: c.Secret, Timeout: c.timeout(), Pool: &c.pool}
}

// pulse sends signs of life, if the peer has asked for them, until the result is
// called.
func (c *session) pulse(send func() error) (stop func()) {
	if c.subject.GetTimeoutMs() == 0 {
		return func() {}
	}
	return datatransfer.Repeat(c.timeout()/4, send)
}

// inProgress is the sign of life that comes before a reply.
func (c *session) inProgress() error {
	return c.conn.SendMessage(&hadooppb.Reply{Status: hadooppb.Status_STATUS_IN_PROGRESS.Enum()})
}

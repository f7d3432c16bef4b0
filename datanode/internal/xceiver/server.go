// Package xceiver is the datanode's end of the data transfer protocol, like Hadoop's DataXceiver. Package
// datatransfer describes the protocol.
//
// Every read or write of a replica needs a block token that covers it. Where the token cannot tell whether
// it is still valid, the leading namenode is asked before anything is changed or sent. A transfer outlives
// its token's expiry, but not its revocation. Only peers in the operator's configured networks may use plain
// text. A peer that stalls, or sends a malformed or oversized message, affects only its own connection.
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
	"github.com/tusk/tusk/datanode/internal/revocation"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

const (
	// DefaultMaxTransfers is the default for Server.MaxTransfers.
	DefaultMaxTransfers = 2048
	// requestTimeout is how long a connection may take to send a whole request.
	requestTimeout = 10 * time.Second
	// diskTimeout is how long one disk operation may take before the disk counts as hung. It is shorter than
	// datatransfer.StallTimeout, so that this node is reported as failed before the other nodes of the
	// pipeline time out the client.
	diskTimeout = 2 * time.Minute
	// minTimeout is the lower bound on the timeout that a peer gives in its request. Keepalives are
	// sent several times per timeout, so the bound limits their rate.
	minTimeout = 20 * time.Millisecond
)

// A Server serves the replicas of a store.
type Server struct {
	Store  *replicastore.Store
	Secret auth.Secret
	// Revocations and Leader say whether a block token is still valid.
	Revocations *revocation.List
	Leader      fspb.ClusterServiceClient
	// Gate decides which networks' peers may connect in plain text.
	Gate compat.Gate
	Log  *slog.Logger
	// MaxTransfers bounds the connections that are served at once. More are
	// refused. Zero means DefaultMaxTransfers.
	MaxTransfers int

	transfers atomic.Int32
	idle      atomic.Int32      // how many of the connections being served are waiting for a request
	pool      datatransfer.Pool // idle connections to downstream datanodes
}

// Transfers returns the number of connections that are being served.
func (s *Server) Transfers() int32 { return s.transfers.Load() }

// Busy reports whether any request is being served.
func (s *Server) Busy() bool { return s.transfers.Load() > s.idle.Load() }

// Serve accepts connections on l until ctx ends, and returns once every transfer has ended.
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
			// Accept fails at shutdown, which is no error. Test stopping, the context that Serve
			// was given, because it ends just before the context derived from it.
			if stopping.Err() != nil {
				return nil
			}
			return err
		}
		conn := datatransfer.NewConn(ctx, socket, datatransfer.StallTimeout)
		var rejection error
		if peer := socket.RemoteAddr().String(); s.Secret.NeedsTLS(peer) && !portmux.Encrypted(socket) {
			rejection = s.Gate.CheckPeer(peer)
		}
		if rejection == nil && int(s.transfers.Load()) >= limit {
			rejection = errcode.Limit.Errorf("this datanode is at its limit of %d transfers; try again later", limit)
		}
		if rejection != nil {
			// The rejection is so small that sending it on a new connection cannot block the accept
			// loop.
			_ = conn.SendMessage(datatransfer.NewReply(rejection))
			conn.Close()
			continue
		}
		s.transfers.Add(1)
		sessions.Go(func() {
			defer s.transfers.Add(-1)
			defer conn.Close()
			c := session{Server: s, conn: conn, sameHost: portmux.SameMachine(s.Secret, socket)}
			if err := c.serve(ctx); err != nil && ctx.Err() == nil {
				s.Log.Info("transfer failed",
					"peer", socket.RemoteAddr().String(), "client", c.client,
					"block", c.subject.GetBlock().GetId(), "error", err)
			}
		})
	}
}

// A session is one connection, and the request that it is serving.
type session struct {
	*Server
	conn     *datatransfer.Conn
	sameHost bool // the peer is on this machine, so may use short-circuit reads
	client   string
	subject  *hadooppb.Subject

	end          context.CancelCauseFunc // ends the session, and closes its connections
	stopWatching func()                  // stops watching for the revocation of the request's token; nil between requests
}

// serve serves requests until the connection ends, or the token of a request is revoked.
func (c *session) serve(ctx context.Context) error {
	ctx, c.end = context.WithCancelCause(ctx)
	defer c.end(nil)
	defer context.AfterFunc(ctx, c.conn.Close)()
	defer c.endRequest()
	err := c.serveRequests(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

func (c *session) serveRequests(ctx context.Context) error {
	for first := true; ; first = false {
		c.endRequest()
		req, err := c.readRequest()
		if err != nil && !first {
			return nil // the client kept the connection open, but sent no further request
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
			err = c.blockChecksum(ctx, req)
		case *hadooppb.ReadRequest:
			if err = c.read(ctx, req); err == nil && !c.awaitReadStatus() {
				return nil
			}
		default:
			return c.replyError(err)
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

// replyError sends err as the reply to the current request, and returns err.
func (c *session) replyError(err error) error {
	if c.conn.SendMessage(datatransfer.NewReply(err)) == nil {
		c.linger()
	}
	return err
}

// linger waits briefly for the peer to read the last message and disconnect. Closing first could reset the
// connection and destroy that message.
func (c *session) linger() {
	defer time.AfterFunc(datatransfer.DefaultTimeout, c.conn.Close).Stop()
	c.conn.Drain()
}

// timeout returns how long the peer waits for a message from this node before it gives up.
func (c *session) timeout() time.Duration {
	if ms := c.subject.GetTimeoutMs(); ms != 0 {
		return min(max(time.Duration(ms)*time.Millisecond, minTimeout), datatransfer.StallTimeout)
	}
	return datatransfer.DefaultTimeout
}

// downstream returns a client for the next datanode of the pipeline, with the same timeout that the peer
// applies to this node.
func (c *session) downstream() *datatransfer.Client {
	return &datatransfer.Client{Name: c.client, Secret: c.Secret, Timeout: c.timeout(), Pool: &c.pool}
}

// startKeepalives calls send periodically until stop is called, so that the peer does not time out during
// slow work. It does nothing for a peer that stated no timeout, as Hadoop's clients do not expect keepalives.
func (c *session) startKeepalives(send func() error) (stop func()) {
	if c.subject.GetTimeoutMs() == 0 {
		return func() {}
	}
	return datatransfer.Repeat(c.timeout()/4, send)
}

// sendInProgress sends the keepalive message that is used while a reply is pending.
func (c *session) sendInProgress() error {
	return c.conn.SendMessage(&hadooppb.Reply{Status: hadooppb.Status_STATUS_IN_PROGRESS.Enum()})
}

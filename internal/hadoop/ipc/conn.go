package ipc

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/hadooppb"
)

// A conn is one client's connection. One goroutine reads its frames, and worker goroutines answer its calls.
type conn struct {
	*Server
	socket  net.Conn
	in      *bufio.Reader
	budget  *semaphore.Weighted
	timeout time.Duration
	sending sync.Mutex

	// The connection's handshake sets the fields below.
	nonce string            // the nonce of the SASL challenge that was sent to the client
	token *delegation.Token // the token with which the client authenticated, if any
	user  auth.User         // has only a Name unless the client has a delegation token or a job token
}

func newConn(s *Server, socket net.Conn, budget *semaphore.Weighted, timeout time.Duration) *conn {
	return &conn{Server: s, socket: socket, in: bufio.NewReader(socket), budget: budget, timeout: timeout}
}

// A call is a received frame, and the bytes that it has reserved of frameBudget, the server's limit
// on memory for large frames.
type call struct {
	frame
	cost int64
}

func (c *conn) serve(ctx context.Context) {
	defer c.socket.Close()
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	err := c.handshake(ctx)
	if err == nil {
		origin := rpc.Origin{Protocol: "ipc", Peer: c.socket.RemoteAddr().String()}
		err = c.answerCalls(rpc.WithOrigin(c.withCaller(ctx), origin))
	}
	if r, ok := errors.AsType[protocolError](err); ok {
		c.reject(r)
		// Closing with unread input would reset the connection, and the client would lose the error just
		// sent.
		_ = c.socket.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = c.in.Discard(maxFrame)
	}
}

// reject sends the client the reason that its connection is about to be closed.
func (c *conn) reject(r protocolError) {
	c.Log.Info("closing a Hadoop IPC connection", "peer", c.socket.RemoteAddr().String(), "reason", r.Message)
	_ = c.send(r.header(&hadooppb.CallHeader{Id: new(int32(connectionID))}))
}

// readFrame returns the next frame. A large frame reserves next.cost bytes of the server's memory
// limit, c.budget, which the caller must release.
func (c *conn) readFrame(ctx context.Context) (next call, err error) {
	deadline := time.Now().Add(c.timeout)
	_ = c.socket.SetReadDeadline(deadline)
	var prefix [4]byte
	if _, err := io.ReadFull(c.in, prefix[:]); err != nil {
		return call{}, err
	}
	size := int64(binary.BigEndian.Uint32(prefix[:]))
	if size > maxFrame {
		return call{}, badFrame("a frame is %d bytes long, and the limit is %d", size, maxFrame)
	}
	if size > smallFrame {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if c.budget.Acquire(ctx, size) != nil {
			return call{}, badFrame("too many large requests are under way; try again later")
		}
		next.cost = size
	}
	b := make([]byte, size)
	if _, err = io.ReadFull(c.in, b); err == nil {
		next.frame, err = parseFrame(b)
	}
	if err != nil {
		c.budget.Release(next.cost)
		return call{}, err
	}
	return next, nil
}

// answerCalls reads calls and hands them to workers until the connection ends, and returns the reason. It
// then cancels the calls in progress.
func (c *conn) answerCalls(ctx context.Context) error {
	// Workers are reused, because a new goroutine for each call would have to grow its stack each time.
	var workers sync.WaitGroup
	defer workers.Wait()
	calls := make(chan call)
	defer close(calls)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	for started := 0; ; {
		_ = c.socket.SetReadDeadline(time.Now().Add(idleTimeout))
		if _, err := c.in.Peek(1); err != nil {
			return err
		}
		next, err := c.readFrame(ctx)
		if err != nil {
			return err
		}
		if next.method == nil {
			if c.budget.Release(next.cost); next.GetId() == pingID {
				continue
			}
			return badFrame("the client began its handshake again")
		}
		select {
		case calls <- next:
			continue
		default:
		}
		if started < maxCalls {
			started++
			workers.Go(func() {
				for next := range calls {
					if c.answer(ctx, next.frame) != nil {
						_ = c.socket.Close()
					}
					c.budget.Release(next.cost)
				}
			})
		}
		calls <- next
	}
}

// answer runs one call and sends its reply. It returns an error only if the connection must be closed.
func (c *conn) answer(ctx context.Context, f frame) error {
	reply, err := c.dispatch(ctx, f)
	switch {
	case ctx.Err() != nil:
		return nil // the connection is closing; leave the socket open for serve to send the reason
	case err == nil:
		return c.send(successHeader(f.CallHeader), reply)
	}
	r, ok := errors.AsType[protocolError](err)
	if !ok {
		r = protocolError{compat.Translate(err, ""), hadooppb.Cause_CAUSE_APPLICATION}
	}
	if err := c.send(r.header(f.CallHeader)); err != nil || !r.fatal() {
		return err
	}
	return r
}

func (c *conn) dispatch(ctx context.Context, f frame) (proto.Message, error) {
	method := c.Methods[f.method.GetName()]
	switch {
	case f.method.GetProtocol() != c.Protocol:
		exception := compat.NoSuchProtocol.Errorf("Unknown protocol: %.200s; this port serves %s",
			f.method.GetProtocol(), c.Protocol)
		return nil, protocolError{exception, hadooppb.Cause_CAUSE_NO_SUCH_PROTOCOL}
	case f.method.GetVersion() != 1:
		exception := compat.VersionMismatch.Errorf("the client speaks version %d of %s, and the server 1",
			f.method.GetVersion(), c.Protocol)
		return nil, protocolError{exception, hadooppb.Cause_CAUSE_PROTOCOL_VERSION}
	case method == nil:
		exception := compat.NoSuchMethod.Errorf("Unknown method %.200s: Tusk does not support it", f.method.GetName())
		return nil, protocolError{exception, hadooppb.Cause_CAUSE_NO_SUCH_METHOD}
	}
	// A connection may outlast its token by days, so the token is checked for each call.
	if compat.IsTokenHolder(ctx) {
		if err := c.Gate.CheckToken(ctx, c.socket.RemoteAddr().String(), c.user); err != nil {
			return nil, err
		}
	}
	return method(rpc.WithRequestID(ctx, requestID(c.user.Name, f)), f.request)
}

// requestID returns a call's key in the namenode's retry cache. It hashes the user, method and request as
// well as the client ID and call ID, so that clients whose IDs collide, as IDs seeded from the clock do,
// never get each other's results.
func requestID(user string, f frame) string {
	if len(f.Client) == 0 {
		return rand.Text() // without a client ID, a retry cannot be told from another client's call
	}
	b := binary.BigEndian.AppendUint32(make([]byte, 0, 256), uint32(f.GetId()))
	for _, part := range []string{string(f.Client), user, f.method.GetName()} {
		b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(append(b, f.request...))
	return base64.RawStdEncoding.EncodeToString(sum[:18])
}

func (c *conn) send(messages ...proto.Message) error {
	b, err := encode(messages...)
	if err != nil {
		c.Log.Error("cannot encode a Hadoop IPC reply", "error", err)
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.timeout))
	_, err = c.socket.Write(b)
	return err
}

package ipc

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/hadoop/compat"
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
	user    string
	sending sync.Mutex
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
		err = c.answerCalls(rpc.WithOrigin(rpc.WithUser(ctx, c.user), origin))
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

// handshake reads the preamble, any SASL frames and the connection context, and sets c.user.
func (c *conn) handshake(ctx context.Context) error {
	peer := c.socket.RemoteAddr().String()
	if err := c.Gate.CheckPeer(peer); err != nil {
		return unauthorized(err)
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(c.timeout))
	var preamble [len(magic) + 3]byte
	if _, err := io.ReadFull(c.in, preamble[:]); err != nil {
		return err
	}
	switch theirs, auth := preamble[4], preamble[6]; {
	case string(preamble[:4]) != magic:
		return badFrame("this is a Hadoop IPC port, and the client speaks something else")
	case theirs != version:
		exception := compat.VersionMismatch.Errorf("the client speaks IPC version %d and the server %d; "+
			"use a client of Hadoop 2.2 or later", theirs, version)
		return protocolError{exception, hadooppb.Cause_CAUSE_IPC_VERSION}
	case auth != authNone && auth != authSasl:
		return notOffered(fmt.Sprintf("authentication protocol %d", auth))
	}
	for range 3 { // at most two SASL frames, then the connection context
		f, err := c.readFrame(ctx)
		c.budget.Release(f.cost)
		switch {
		case err != nil:
			return err
		case f.sasl != nil:
			if err := c.negotiate(f.frame); err != nil {
				return err
			}
			continue
		case f.introduction != nil:
			if c.user, err = c.Gate.Identify(ctx, peer, f.introduction.GetUser().GetName()); err != nil {
				return unauthorized(err)
			}
			return nil
		}
		break
	}
	return badFrame("the client did not introduce itself")
}

// negotiate answers a SASL frame, offering only SIMPLE authentication. The Java client asks for SASL whenever
// it holds a token, and then accepts SIMPLE unless it is configured to require Kerberos.
func (c *conn) negotiate(f frame) error {
	const simple = "SIMPLE"
	switch chosen := f.sasl.GetSchemes(); {
	case f.sasl.GetStep() == hadooppb.Sasl_STEP_NEGOTIATE:
		return c.send(successHeader(f.CallHeader), &hadooppb.Sasl{
			Step:    hadooppb.Sasl_STEP_NEGOTIATE.Enum(),
			Schemes: []*hadooppb.Sasl_Scheme{{Method: new(simple), Mechanism: new("")}},
		})
	case len(chosen) != 1:
		return notOffered("SASL")
	case chosen[0].GetMethod() != simple:
		return notOffered(fmt.Sprintf("%.20q authentication", chosen[0].GetMethod()))
	}
	return nil
}

func notOffered(what string) protocolError {
	return unauthorized(compat.AccessControl.Errorf("%s is not offered: "+
		"Tusk has no Kerberos and no delegation tokens; set hadoop.security.authentication to simple", what))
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
	return method(rpc.WithRequestID(ctx, requestID(c.user, f)), f.request)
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

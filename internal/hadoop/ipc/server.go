// Package ipc is a server of Hadoop IPC, version 9. It authenticates with tokens, and has no Kerberos.
//
// A client sends a preamble and then frames; each of its calls gets one frame
// back, in any order. Numbers are big-endian, and each message has its length
// before it as a varint.
//
//	preamble  "hrpc" | version (1) | service class (1) | 0, or 0xdf for SASL
//	frame     length (4) | message...
//
//	SASL, if asked for   CallHeader, Sasl
//	then once            CallHeader, Introduction
//	each call            CallHeader, Method, request
//	each reply           ReplyHeader, and on success the reply
//
// A peer that stalls, or sends a malformed or oversized frame, affects only its own connection. A method's
// context carries the caller's user name and a request ID, as package rpc defines them. All attempts of a
// call have the same request ID, whichever server they reach.
package ipc

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/hadoop/compat"
)

const (
	maxConnections = 4096
	maxCalls       = 32 // concurrent calls on one connection; further calls wait unread
	maxFrame       = 1 << 20
	// frameBudget limits the memory that frames larger than smallFrame take on all connections
	// together. Such a frame reserves its size from its first byte until its reply. Smaller frames
	// reserve nothing, so no peer can make them wait.
	smallFrame  = 16 << 10
	frameBudget = 64 << 20

	// stallTimeout limits each step of the handshake, and the sending or receiving of one frame.
	stallTimeout = 10 * time.Second
	// idleTimeout closes a silent connection. It is far longer than any call, or the interval between a
	// client's pings.
	idleTimeout = 10 * time.Minute
	// lingerTimeout is how long a peer has to read a fatal error before its connection is closed.
	lingerTimeout = time.Second
)

// A Server serves one Hadoop IPC protocol, such as ClientProtocol.
type Server struct {
	// Protocol is the name of the protocol's Java interface.
	Protocol string
	Methods  map[string]Method
	Gate     compat.Gate
	// BlockTokenPassword, if set, makes the server take block tokens in place of delegation tokens, as a datanode
	// does. It returns the password that belongs to an identifier. The methods must check the token that BlockToken
	// returns. A caller without a token is admitted only if the Gate lets it state any name.
	BlockTokenPassword func(identifier []byte) []byte
	Log                *slog.Logger

	stall time.Duration // overrides stallTimeout in tests
}

// A Method answers an encoded request.
type Method func(ctx context.Context, request []byte) (proto.Message, error)

// Handle adapts a typed function to a Method. The function's errors become exceptions, which name the
// request's path if it has one.
func Handle[R any, Request interface {
	*R
	proto.Message
}, Reply proto.Message](fn func(context.Context, Request) (Reply, error)) Method {
	return func(ctx context.Context, encoded []byte) (proto.Message, error) {
		req := Request(new(R))
		if err := unmarshal(encoded, req); err != nil {
			return nil, badFrame("a request is malformed: %v", err)
		}
		reply, err := fn(ctx, req)
		if about, ok := proto.Message(req).(interface{ GetPath() string }); ok && err != nil {
			return nil, compat.Translate(err, about.GetPath())
		}
		return reply, err
	}
}

// Serve accepts connections on l until ctx ends, and returns once every call has ended.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var conns sync.WaitGroup
	defer conns.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(serving, func() { _ = l.Close() })
	slots, budget := semaphore.NewWeighted(maxConnections), semaphore.NewWeighted(frameBudget)
	for {
		socket, err := l.Accept()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		}
		c := newConn(s, socket, budget, cmp.Or(s.stall, stallTimeout))
		if !slots.TryAcquire(1) {
			// The "too many connections" reply is so small that writing it to a new connection
			// never blocks.
			full := compat.Retriable.Errorf("this daemon is at its limit of %d connections; try again later", maxConnections)
			c.reject(unauthorized(full))
			_ = socket.Close()
			continue
		}
		conns.Go(func() {
			defer slots.Release(1)
			c.serve(serving)
		})
	}
}

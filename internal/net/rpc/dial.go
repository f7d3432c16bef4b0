package rpc

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
)

const connectTimeout = 5 * time.Second

// Dial returns a connection to addr that presents secret. It connects on first
// use, and again soon after any break; meanwhile calls fail as Unavailable.
func Dial(addr string, secret auth.Secret) (*grpc.ClientConn, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, errcode.Invalid.Errorf("%q is not a host:port address", addr)
	}
	sign := func(ctx context.Context) context.Context {
		return metadata.AppendToOutgoingContext(ctx, credentialKey, string(secret), versionKey, Version)
	}
	// gRPC keeps only the text of a failure to connect, and calls them all Unavailable.
	var lastDial atomic.Pointer[error]
	explain := func(cc *grpc.ClientConn, err error) error {
		err = errcode.FromGRPC(err)
		switch cause := lastDial.Load(); {
		case cause == nil || !errors.Is(err, errcode.Unavailable):
		case auth.IsUntrusted(*cause):
			return *cause
		case *cause != nil:
			return errcode.Unavailable.Errorf("%v", *cause)
		case !secret.NeedsTLS(addr) && cc.GetState() == connectivity.TransientFailure:
			return errcode.Unavailable.Errorf("%s took the connection, but gave no answer in plain text; if it wants TLS, set TUSK_TLS=always", addr)
		}
		return err
	}
	return grpc.NewClient("passthrough:///"+addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()), // any TLS is the dialer's
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := portmux.Dial(ctx, secret, addr, connectTimeout)
			lastDial.Store(&err)
			return conn, err
		}),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallSendMsgSize(maxRequest), grpc.MaxCallRecvMsgSize(maxAnswer)),
		grpc.WithMaxHeaderListSize(maxAnswerHeaders),
		grpc.WithStaticConnWindowSize(window),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: connectTimeout,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			err := explain(cc, invoke(sign(ctx), method, req, reply, cc, opts...))
			if m, ok := req.(proto.Message); ok && errors.Is(err, errcode.Limit) && proto.Size(m) > maxRequest {
				return errcode.Limit.Errorf("the request is %d bytes long, and the limit is %d", proto.Size(m), maxRequest)
			}
			return err
		}),
		grpc.WithStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(sign(ctx), desc, cc, method, opts...)
			if err != nil {
				return nil, explain(cc, err)
			}
			return faultStream{stream}, nil
		}),
	)
}

// faultStream gives a stream's errors their kind.
type faultStream struct{ grpc.ClientStream }

func (s faultStream) SendMsg(m any) error { return errcode.FromGRPC(s.ClientStream.SendMsg(m)) }
func (s faultStream) RecvMsg(m any) error { return errcode.FromGRPC(s.ClientStream.RecvMsg(m)) }

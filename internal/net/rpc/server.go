package rpc

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
)

const (
	// stopGrace is how long calls in flight may delay a server's stop. A peer that
	// has frozen in its handshake delays it until that times out.
	stopGrace = 500 * time.Millisecond
	// keptWorkers goroutines run handlers, since a new one would grow its stack
	// for each call. Further calls do get new ones.
	keptWorkers = 96
	// maxCalls bounds the calls of one connection at once; more wait in the caller.
	// It is well above what a jobtracker makes, whose lease must never wait.
	maxCalls = 4096
)

// NewServer returns a server that admits holders of secret. The observers see
// each unary call, even one that is refused; a stranger's has no request.
func NewServer(secret auth.Secret, observers ...grpc.UnaryServerInterceptor) *grpc.Server {
	return NewUserServer(secret, noUsers, observers...)
}

// NewUserServer is NewServer for a daemon that users may call too.
func NewUserServer(secret auth.Secret, users Users, observers ...grpc.UnaryServerInterceptor) *grpc.Server {
	g := &guard{secret: secret, users: users, observers: observers}
	g.server = grpc.NewServer(
		grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(maxRequest),
		grpc.MaxHeaderListSize(maxRequestHeaders),
		grpc.MaxConcurrentStreams(maxCalls),
		grpc.NumStreamWorkers(keptWorkers),
		grpc.StaticConnWindowSize(window),
		grpc.StaticStreamWindowSize(window),
		grpc.ConnectionTimeout(pingInterval),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.InTapHandle(g.refuseUnauthenticated),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			resp, err := handle(ctx, req)
			return resp, errcode.ToGRPC(err)
		}),
		grpc.ChainUnaryInterceptor(observers...),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := g.admit(ctx, info.FullMethod); err != nil {
				return nil, err
			}
			if err := refuseUnknownFields(req.(proto.Message)); err != nil {
				return nil, err
			}
			return handle(ctx, req)
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := g.admit(stream.Context(), info.FullMethod); err != nil {
				return errcode.ToGRPC(err)
			}
			return errcode.ToGRPC(handle(srv, strictStream{stream}))
		}),
	)
	return g.server
}

// Serve runs s on l until ctx ends, and returns once every handler has.
func Serve(ctx context.Context, s *grpc.Server, l net.Listener) error {
	serving, failed := context.WithCancel(ctx)
	var stopper sync.WaitGroup
	stopper.Go(func() {
		<-serving.Done()
		cut := time.AfterFunc(stopGrace, s.Stop)
		defer cut.Stop()
		s.GracefulStop()
	})
	err := s.Serve(l)
	failed()
	stopper.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

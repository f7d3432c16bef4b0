package rpc

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/fault"
)

const (
	// stopGrace is how long calls in flight may delay a server's stop.
	stopGrace = 500 * time.Millisecond
	// keptWorkers goroutines run handlers, since a new one would grow its stack
	// for each call. Further calls do get new ones.
	keptWorkers = 96
)

// NewServer returns a server that admits holders of secret. The observers see
// each unary call, even one that is refused.
func NewServer(secret auth.Secret, observers ...grpc.UnaryServerInterceptor) *grpc.Server {
	return NewUserServer(secret, noUsers, observers...)
}

// NewUserServer is NewServer for a daemon that users may call too.
func NewUserServer(secret auth.Secret, users Users, observers ...grpc.UnaryServerInterceptor) *grpc.Server {
	return grpc.NewServer(
		grpc.WaitForHandlers(true),
		grpc.NumStreamWorkers(keptWorkers),
		grpc.StaticConnWindowSize(window),
		grpc.StaticStreamWindowSize(window),
		grpc.ConnectionTimeout(pingInterval),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			resp, err := handle(ctx, req)
			return resp, fault.ToGRPC(err)
		}),
		grpc.ChainUnaryInterceptor(observers...),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := admit(ctx, secret, users, info.FullMethod); err != nil {
				return nil, err
			}
			return handle(ctx, req)
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := admit(stream.Context(), secret, users, info.FullMethod); err != nil {
				return fault.ToGRPC(err)
			}
			return fault.ToGRPC(handle(srv, stream))
		}),
	)
}

func admit(ctx context.Context, secret auth.Secret, users Users, method string) error {
	presented := incoming(ctx, credentialKey)
	user, isUser := secret.Issued(auth.Secret(presented))
	if !isUser && !secret.Matches(presented) {
		return fault.Unauthenticated.Errorf("wrong secret: the credential was refused; set TUSK_CREDENTIAL_FILE to one of this cluster's")
	}
	if v := incoming(ctx, versionKey); v != Version {
		return fault.Unsupported.Errorf("the caller speaks protocol version %q and the server %q; run the same release on both", v, Version)
	}
	if err := CheckUser(User(ctx)); err != nil {
		return err
	}
	if len(RequestID(ctx)) > maxFieldSize {
		return fault.Limit.Errorf("a request ID must be at most %d bytes", maxFieldSize)
	}
	if isUser {
		return users(ctx, user, method)
	}
	return nil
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

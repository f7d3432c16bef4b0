package rpc

import (
	"context"
	"errors"
	"path"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
)

var errWrongCredential = errcode.Unauthenticated.Errorf("wrong secret: the credential was refused; set TUSK_CREDENTIAL_FILE to one of this cluster's")

// IsOtherCluster reports whether a call failed because its caller and its server are not of
// one cluster. Over TLS the caller finds that out, and otherwise the server.
func IsOtherCluster(err error) bool {
	return auth.IsUntrusted(err) || errors.Is(err, errcode.Unauthenticated) && err.Error() == errWrongCredential.Error()
}

// A guard decides which calls reach a server's handlers.
type guard struct {
	secret    auth.Secret
	users     Users
	observers []grpc.UnaryServerInterceptor
	server    *grpc.Server
}

// identify returns the user whose credential a call presents, or nil for the cluster's.
func (g *guard) identify(ctx context.Context) (*auth.User, error) {
	presented := incoming(ctx, credentialKey)
	if user, ok := g.secret.Issued(auth.Secret(presented)); ok {
		return &user, nil
	}
	if !g.secret.Matches(presented) {
		return nil, errWrongCredential
	}
	return nil, nil
}

// refuseUnauthenticated refuses a call by its headers alone. An interceptor runs only
// once gRPC has read and decoded the request, so anyone could fill the memory.
func (g *guard) refuseUnauthenticated(ctx context.Context, call *tap.Info) (context.Context, error) {
	_, err := g.identify(ctx)
	if err != nil && g.serves(call.FullMethodName) { // observers keep counts by method
		refuse := func(context.Context, any) (any, error) { return nil, err }
		for _, observe := range g.observers {
			_, _ = observe(ctx, nil, &grpc.UnaryServerInfo{FullMethod: call.FullMethodName}, refuse)
		}
	}
	return ctx, errcode.ToGRPC(err)
}

func (g *guard) serves(method string) bool {
	for name, service := range g.server.GetServiceInfo() {
		if slices.ContainsFunc(service.Methods, func(m grpc.MethodInfo) bool { return method == path.Join("/", name, m.Name) }) {
			return true
		}
	}
	return false
}

// admit makes every check, including those that may have to wait.
func (g *guard) admit(ctx context.Context, method string) error {
	user, err := g.identify(ctx)
	if err != nil {
		return err
	}
	if v := incoming(ctx, versionKey); v != Version {
		return errcode.Unsupported.Errorf("the caller speaks protocol version %q and the server %q; run the same release on both", v, Version)
	}
	if err := CheckUser(User(ctx)); err != nil {
		return err
	}
	if len(RequestID(ctx)) > maxFieldSize {
		return errcode.Limit.Errorf("a request ID must be at most %d bytes", maxFieldSize)
	}
	if user != nil {
		return g.users(ctx, *user, method)
	}
	return nil
}

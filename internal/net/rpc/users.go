package rpc

import (
	"context"
	"path"
	"strings"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
)

// Users decides whether a user, whose credential the cluster has signed, may call
// a method now.
type Users func(ctx context.Context, u auth.User, method string) error

// IsMethodOf reports whether a method, by its full name, is one of a service's.
func IsMethodOf(method string, service *grpc.ServiceDesc) bool {
	return strings.HasPrefix(method, "/"+service.ServiceName+"/")
}

// NotForUsers is the refusal of a method that takes the cluster credential.
func NotForUsers(u auth.User, method string) error {
	return errcode.Permission.Errorf("%s needs the cluster credential, and this is that of the user %s", path.Base(method), u.Name)
}

func noUsers(_ context.Context, u auth.User, method string) error { return NotForUsers(u, method) }

// boundUser returns the name that an incoming call's credential is bound to, or "".
func boundUser(ctx context.Context) string { return auth.Secret(incoming(ctx, credentialKey)).User() }

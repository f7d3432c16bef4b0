// Package rpc makes Tusk's gRPC servers and connections.
//
// No handler runs without a matching protocol version and the cluster credential,
// or a user's that the server has chosen to admit, and no request is decoded without
// one of those. A request with a field that this release does not know is refused.
// Errors of package errcode cross the wire with their kind.
package rpc

import (
	"cmp"
	"context"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc/metadata"

	"github.com/tusk/tusk/internal/base/errcode"
)

// Version is the version of the protocols between Tusk's own processes.
const Version = "1"

const (
	credentialKey = "tusk-credential"
	versionKey    = "tusk-version"
	userKey       = "tusk-user-bin"
	requestIDKey  = "tusk-request-bin"
	protocolKey   = "tusk-door"
	peerKey       = "tusk-peer"

	// pingInterval is the shortest that gRPC allows.
	pingInterval = 10 * time.Second
	// window is the flow-control window of a connection and of each stream. Left
	// to adapt, gRPC would measure the link with a ping beside nearly every call.
	window = 1 << 20
	// maxRequest is twice the most that a Raft entry can hold. An answer comes from
	// the cluster itself, and may be a list as long as the operator has allowed.
	maxRequest = 1 << 20
	maxAnswer  = 256 << 20
	// gRPC is lowering its own limit on headers to 8 KiB. An error travels in
	// them twice, and may quote its request.
	maxRequestHeaders = 64 << 10
	maxAnswerHeaders  = 16 << 20
	// maxFieldSize bounds the user name and request ID, which get stored.
	maxFieldSize = 255
)

// WithUser returns a context whose outgoing calls are made as the named user.
func WithUser(ctx context.Context, user string) context.Context {
	return withOutgoing(ctx, userKey, user)
}

// WithRequestID returns a context whose outgoing calls carry id.
func WithRequestID(ctx context.Context, id string) context.Context {
	return withOutgoing(ctx, requestIDKey, id)
}

// EnsureRequestID returns a context whose outgoing calls carry a request ID, and
// that ID: the one that ctx has been given, or else a fresh one.
func EnsureRequestID(ctx context.Context, fresh func() string) (context.Context, string) {
	md, _ := metadata.FromOutgoingContext(ctx)
	if ids := md[requestIDKey]; len(ids) > 0 {
		return ctx, ids[len(ids)-1]
	}
	id := fresh()
	return WithRequestID(ctx, id), id
}

// AsIncoming returns the context that a handler in this process should get for a
// call that is made under ctx.
func AsIncoming(ctx context.Context) context.Context {
	md, _ := metadata.FromOutgoingContext(ctx)
	return metadata.NewIncomingContext(ctx, md)
}

// CheckUser reports why no call can be made under a name.
func CheckUser(name string) error {
	if len(name) > maxFieldSize || !utf8.ValidString(name) {
		return errcode.Invalid.Errorf("a user name must be at most %d bytes of UTF-8", maxFieldSize)
	}
	return nil
}

// User returns the name of the user who made an incoming call, or "". A
// credential that is bound to a name overrides the one that is asserted.
func User(ctx context.Context) string { return cmp.Or(boundUser(ctx), incoming(ctx, userKey)) }

// RequestID returns the ID that all tries of an incoming call share, or "".
func RequestID(ctx context.Context) string { return incoming(ctx, requestIDKey) }

func withOutgoing(ctx context.Context, key, value string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, key, value)
}

// incoming takes the last value, so that the innermost context wins.
func incoming(ctx context.Context, key string) string {
	values := metadata.ValueFromIncomingContext(ctx, key)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

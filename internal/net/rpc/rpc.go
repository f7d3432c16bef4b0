// Package rpc makes Tusk's gRPC servers and connections.
//
// A server runs a handler only for a call with a matching protocol version and a valid credential:
// the cluster credential, or a user's credential that the server chooses to admit. A request
// without a valid credential is not even decoded. A request with a field that this release does not
// know is refused. Errors of package errcode cross the wire with their kind.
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
	delegationKey = "tusk-delegation"

	// pingInterval is the time between keepalive pings. gRPC allows no shorter one.
	pingInterval = 10 * time.Second
	// window is the fixed flow-control window of a connection and of each stream. With an adaptive
	// window, gRPC would measure the link by sending a ping beside nearly every call.
	window = 1 << 20
	// maxRequest limits the size of a gRPC request, to twice the largest Raft entry. maxAnswer, the limit for a response,
	// is far larger, because a response comes from the cluster itself and may be a long list, such as the job history.
	maxRequest = 1 << 20
	maxAnswer  = 256 << 20
	// These limits on headers are set because gRPC is lowering its default to 8 KiB. A response's
	// headers carry an error's text twice, and that text may quote the request.
	maxRequestHeaders = 64 << 10
	maxAnswerHeaders  = 16 << 20
	// maxFieldSize bounds the user name and the request ID, because the namenodes store both.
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

// EnsureRequestID returns a context whose outgoing calls carry a request ID, and returns that ID.
// It keeps the ID that ctx already has, and otherwise calls fresh for a new one.
func EnsureRequestID(ctx context.Context, fresh func() string) (context.Context, string) {
	md, _ := metadata.FromOutgoingContext(ctx)
	if ids := md[requestIDKey]; len(ids) > 0 {
		return ctx, ids[len(ids)-1]
	}
	id := fresh()
	return WithRequestID(ctx, id), id
}

// AsIncoming turns the outgoing metadata of ctx into incoming metadata, so that a handler in this
// process can be called directly, as if over gRPC.
func AsIncoming(ctx context.Context) context.Context {
	md, _ := metadata.FromOutgoingContext(ctx)
	return metadata.NewIncomingContext(ctx, md)
}

// CheckUser returns an error if name is not a valid user name.
func CheckUser(name string) error {
	if len(name) > maxFieldSize || !utf8.ValidString(name) {
		return errcode.Invalid.Errorf("a user name must be at most %d bytes of UTF-8", maxFieldSize)
	}
	return nil
}

// User returns the name of the user who made an incoming call, or "". The name in a user's
// credential overrides any name that the caller asserts.
func User(ctx context.Context) string { return cmp.Or(boundUser(ctx), incoming(ctx, userKey)) }

// RequestID returns an incoming call's request ID, or "". All retries of a call have the same ID.
func RequestID(ctx context.Context) string { return incoming(ctx, requestIDKey) }

func withOutgoing(ctx context.Context, key, value string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, key, value)
}

// incoming returns a value from an incoming call's metadata. If the key was set more than once, the
// last value wins, since the caller's innermost context added it.
func incoming(ctx context.Context, key string) string {
	values := metadata.ValueFromIncomingContext(ctx, key)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

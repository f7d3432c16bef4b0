package rpc

import (
	"context"

	"google.golang.org/grpc/peer"
)

// An Origin says how a call entered the cluster, for the audit log.
type Origin struct {
	Protocol string // "grpc", "ipc" or "webhdfs"
	Peer     string // the caller's host:port
}

// WithOrigin returns a context whose outgoing calls are made on behalf of a caller who came in
// through another protocol, such as WebHDFS.
func WithOrigin(ctx context.Context, o Origin) context.Context {
	return withOutgoing(withOutgoing(ctx, protocolKey, o.Protocol), peerKey, o.Peer)
}

// OriginOf returns the protocol and the client's address by which an authenticated call entered the
// cluster. Values that were forwarded with WithOrigin are believed only if the call has the cluster
// credential.
func OriginOf(ctx context.Context) Origin {
	if protocol := incoming(ctx, protocolKey); protocol != "" && boundUser(ctx) == "" {
		return Origin{protocol, incoming(ctx, peerKey)}
	}
	return PeerOrigin(ctx)
}

// PeerOrigin returns the other end of an incoming call's connection, ignoring any origin that the
// caller claims.
func PeerOrigin(ctx context.Context) Origin {
	o := Origin{Protocol: "grpc"}
	if p, ok := peer.FromContext(ctx); ok {
		o.Peer = p.Addr.String()
	}
	return o
}

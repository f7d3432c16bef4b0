package rpc

import (
	"context"

	"google.golang.org/grpc/peer"
)

// An Origin says how a call entered the cluster.
type Origin struct {
	Protocol string // the protocol
	Peer     string // the caller's host:port
}

// WithOrigin returns a context whose outgoing calls are made for a caller at
// another door.
func WithOrigin(ctx context.Context, o Origin) context.Context {
	return withOutgoing(withOutgoing(ctx, protocolKey, o.Protocol), peerKey, o.Peer)
}

// OriginOf returns the origin of an incoming call that has been admitted. Only a
// holder of the cluster credential can speak for another caller.
func OriginOf(ctx context.Context) Origin {
	if door := incoming(ctx, protocolKey); door != "" && boundUser(ctx) == "" {
		return Origin{door, incoming(ctx, peerKey)}
	}
	return PeerOrigin(ctx)
}

// PeerOrigin returns the other end of an incoming call's connection.
func PeerOrigin(ctx context.Context) Origin {
	o := Origin{Protocol: "grpc"}
	if p, ok := peer.FromContext(ctx); ok {
		o.Peer = p.Addr.String()
	}
	return o
}

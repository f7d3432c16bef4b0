package rpc

import (
	"context"

	"google.golang.org/grpc/peer"
)

// An Origin says how a call entered the cluster.
type Origin struct {
	Door string // the protocol
	Peer string // the caller's host:port
}

// WithOrigin returns a context whose outgoing calls are made for a caller at
// another door.
func WithOrigin(ctx context.Context, o Origin) context.Context {
	return withOutgoing(withOutgoing(ctx, doorKey, o.Door), peerKey, o.Peer)
}

// OriginOf returns the origin of an incoming call that has been admitted. Only a
// holder of the cluster credential can speak for another caller.
func OriginOf(ctx context.Context) Origin {
	if door := incoming(ctx, doorKey); door != "" && boundUser(ctx) == "" {
		return Origin{door, incoming(ctx, peerKey)}
	}
	return Direct(ctx)
}

// Direct returns the other end of an incoming call's connection.
func Direct(ctx context.Context) Origin {
	o := Origin{Door: "grpc"}
	if p, ok := peer.FromContext(ctx); ok {
		o.Peer = p.Addr.String()
	}
	return o
}

package clientprotocol

import (
	"context"
	"crypto/rand"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
)

// holdFor is how long a call waits for a leader before its client is told to try
// another namenode. It spans several elections, since some clients never retry
// and others give up once each namenode has refused them.
const holdFor = 10 * time.Second

// A Route is a connection to the leader's services. It calls those that are
// registered with it, in this process, and goes to the network only if this
// namenode does not lead.
type Route struct {
	*failover.Conn
	local   map[string]localMethod
	observe grpc.UnaryServerInterceptor
}

type localMethod func(ctx context.Context, decode func(any) error) (any, error)

// NewRoute returns a Route that looks for the leader from addrs. Observe sees
// the calls that stay in this process.
func NewRoute(addrs []string, secret auth.Secret, observe grpc.UnaryServerInterceptor) (*Route, error) {
	conn, err := failover.Dial(addrs, secret)
	if err != nil {
		return nil, err
	}
	conn.RetryTimeout = holdFor
	return &Route{conn, map[string]localMethod{}, observe}, nil
}

// RegisterService must be called before the first call, for each service used.
func (r *Route) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, m := range desc.Methods {
		r.local["/"+desc.ServiceName+"/"+m.MethodName] = func(ctx context.Context, decode func(any) error) (any, error) {
			return m.Handler(service, ctx, decode, r.observe)
		}
	}
}

// Invoke makes all its tries under one request ID.
func (r *Route) Invoke(ctx context.Context, method string, req, reply any, opts ...grpc.CallOption) error {
	delivered := rpc.AsIncoming(ctx)
	if rpc.RequestID(delivered) == "" {
		ctx = rpc.WithRequestID(ctx, rand.Text())
		delivered = rpc.AsIncoming(ctx)
	}
	answer, err := r.local[method](delivered, func(into any) error {
		proto.Merge(into.(proto.Message), req.(proto.Message))
		return nil
	})
	switch errcode.KindOf(err) {
	case "":
		proto.Merge(reply.(proto.Message), answer.(proto.Message))
	case errcode.NotLeader, errcode.Unavailable:
		return r.forward(ctx, method, req, reply, opts)
	}
	return err
}

// forward refuses, as the leader would, a request that gRPC cannot encode. Hadoop's
// protocols carry any bytes as a name, and Tusk's own only UTF-8.
func (r *Route) forward(ctx context.Context, method string, req, reply any, opts []grpc.CallOption) error {
	if _, err := proto.Marshal(req.(proto.Message)); err != nil {
		return errcode.Invalid.Errorf("a path or name in the request is not valid UTF-8")
	}
	return r.Conn.Invoke(ctx, method, req, reply, opts...)
}

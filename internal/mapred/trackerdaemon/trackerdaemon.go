// Package trackerdaemon holds the daemon code that the jobtracker and the tasktracker share. Each locks its directory
// and connects to the namenodes (Open), and then serves gRPC and HTTP beside its own loops (Servers.Serve).
package trackerdaemon

import (
	"context"
	"errors"
	"io"
	"net"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/internal/net/rpc"
)

// Resources are the directory lock, credential and connections that a jobtracker or tasktracker holds while it runs.
type Resources struct {
	Secret    auth.Secret    // the cluster credential
	Namenodes *failover.Conn // reaches the leading namenode, for the calls that package client does not make
	Files     *client.Client

	lock io.Closer
}

// Open locks dir, so that no second daemon uses it, and connects to the cluster that cfg describes.
func Open(dir string, cfg client.Config) (*Resources, error) {
	lock, err := durable.LockDir(dir)
	if err != nil {
		return nil, err
	}
	r := &Resources{Secret: auth.Secret(cfg.Credential), lock: lock}
	if r.Namenodes, err = failover.Dial(cfg.Namenodes, r.Secret); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if r.Files, err = client.New(cfg); err != nil {
		_ = r.Namenodes.Close()
		return nil, errors.Join(err, lock.Close())
	}
	return r, nil
}

// Close closes the connections and unlocks the directory. Only a failure to unlock is reported, because nothing is
// in flight on the connections once the tracker has stopped.
func (r *Resources) Close() error {
	_ = r.Files.Close()
	_ = r.Namenodes.Close()
	return r.lock.Close()
}

// Servers are the servers on a tracker's two ports.
type Servers struct {
	Mux  *portmux.Mux // owns the RPC port, which RPC may share with other protocols
	RPC  *grpc.Server
	HTTP net.Listener // the port on which Site is served
	Site httpserver.Site
}

// Serve runs the servers and the tracker's own loops until ctx ends or any of them fails. It returns the first error,
// after all of them have stopped.
func (s Servers) Serve(ctx context.Context, loops ...func(context.Context) error) error {
	calls := s.Mux.Listen(portmux.GRPC)
	g, ctx := errgroup.WithContext(ctx)
	for _, loop := range loops {
		g.Go(func() error { return loop(ctx) })
	}
	g.Go(func() error { return s.Mux.Serve(ctx) })
	g.Go(func() error { return rpc.Serve(ctx, s.RPC, calls) })
	g.Go(func() error { return s.Site.Serve(ctx, s.HTTP) })
	return g.Wait()
}

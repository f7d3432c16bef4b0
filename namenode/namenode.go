// Package namenode runs the daemon that knows which blocks make up each file and
// which datanodes hold them.
//
// One, three or five namenodes replicate that state with Raft, and the leader
// serves it. A change is synced on a majority of them before it is acknowledged,
// and reads are linearizable. Locations of replicas are part of the state, so a
// new leader or a restarted cluster serves at once.
//
// The parts are in internal, each using only those before it:
//
//	feature    the cluster's feature level
//	boltfile   checks on the pages of bbolt's files
//	store      checksummed tables in one bbolt file
//	state      the deterministic state machine; statepb has its formats
//	journal    Raft's log, votes and snapshots, checksummed
//	consensus  Raft: the directory, peers, membership, the leader's term, and rescue
//	plan       pure decisions on placement, repair and recovery
//	roster     what has been heard from datanodes
//	steward    the leader's background work
//	service    the operations that clients, datanodes and jobtrackers call
//	audit      the record of those calls
//	door       Hadoop's client protocol, in terms of the service
//	rest       WebHDFS, in terms of that
package namenode

import (
	"context"
	"errors"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/base/shutdown"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/blockmanager"
	"github.com/tusk/tusk/namenode/internal/heartbeat"
	"github.com/tusk/tusk/namenode/internal/raftnode"
	"github.com/tusk/tusk/namenode/internal/rpcserver"
	"github.com/tusk/tusk/proto/fspb"
)

// Run runs a namenode until ctx ends, and then returns nil. It returns an error
// if the namenode cannot start, is turned away or removed by the cluster, or finds
// its state damaged. Either way it closes the listeners and leaves nothing running.
func Run(ctx context.Context, cfg Config) error {
	for _, l := range []net.Listener{cfg.Listener, cfg.HTTP} {
		if l != nil {
			defer l.Close()
		}
	}
	if err := cfg.settle(); err != nil {
		return err
	}
	secret := auth.Secret(cfg.Credential)
	mux := portmux.New(cfg.Listener, secret)
	calls, hadoopCalls := mux.Listen(portmux.GRPC), mux.Listen(portmux.IPC)
	node, err := raftnode.Open(ctx, raftnode.Config{
		Dir:        cfg.Dir,
		Self:       &fspb.Namenode{Name: cfg.Name, Addr: cfg.Listener.Addr().String(), HttpAddr: cfg.HTTP.Addr().String()},
		Listener:   mux.Listen(portmux.Raft),
		Addrs:      cfg.Namenodes,
		Secret:     secret,
		Bootstrap:  cfg.Bootstrap,
		Superuser:  cfg.Superuser,
		KnownLevel: cfg.knownLevel,
		Snapshots:  cfg.snapshots,
		Log:        cfg.Log,
	})
	if err != nil {
		return err
	}
	pool := rpc.NewPool(secret)
	svc := rpcserver.New(rpcserver.Config{
		Node:         node,
		Replication:  int32(cfg.Replication),
		JobLeaseTerm: cfg.jobLeaseTerm,
		Config: blockmanager.Config{
			State:          node.State(),
			Roster:         heartbeat.New(cfg.DeadAfter),
			Pool:           pool,
			Secret:         secret,
			BlockSize:      cfg.BlockSize,
			LeaseSoftLimit: cfg.leaseSoftLimit,
			LeaseHardLimit: cfg.LeaseLimit,
			Retention:      cfg.Retention,
			Log:            cfg.Log,
		},
	})
	if cfg.expose != nil {
		cfg.expose(svc)
	}
	seen := newObserver(cfg)
	server := rpc.NewUserServer(secret, svc.AdmitUser, seen.intercept)
	svc.Mount(server)

	ctx, stop := shutdown.AfterHandOff(ctx, cfg.Leave, func(ctx context.Context) {
		if err := svc.HandOver(ctx); err != nil {
			cfg.Log.Warn("stopping without a successor", "error", err)
		}
	})
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { node.Scrub(ctx); return nil })
	parts.Go(func() error { return mux.Serve(ctx) })
	parts.Go(func() error { return rpc.Serve(ctx, server, calls) })
	parts.Go(func() error { return serveDoors(ctx, cfg, svc, seen, hadoopCalls) })
	parts.Go(func() error { return node.Enroll(ctx) })
	parts.Go(func() error { return svc.Run(ctx) })
	err = parts.Wait()
	stop()
	return errors.Join(err, pool.Close(), node.Close())
}

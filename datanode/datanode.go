// Package datanode is the daemon that stores blocks.
//
// A datanode keeps replicas on its volumes (its data directories), transfers them with Hadoop's data transfer
// protocol, and carries out the leading namenode's commands. It decides nothing about the namespace, and
// deletes a replica only when the namenode tells it to.
package datanode

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/datanode/internal/heartbeat"
	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/datanode/internal/revocation"
	"github.com/tusk/tusk/datanode/internal/rpcserver"
	"github.com/tusk/tusk/datanode/internal/scanner"
	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/datanode/internal/xceiver"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/internal/base/shutdown"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/webhdfs"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// Config describes one datanode. A field without a stated default is required.
type Config struct {
	// Name is the node's name. A tasktracker on the same machine uses the same name, for data locality.
	Name string
	// Rack is a path such as "/default-rack", which is the default.
	Rack string
	// Dirs are the data directories (volumes), one for each disk. Missing ones are created.
	Dirs []string
	// Listener accepts the connections of the data transfer protocol, gRPC and Hadoop IPC, all on
	// one port. Clients are given its address.
	Listener net.Listener
	// HTTP serves health checks, /metrics, and the file data of WebHDFS reads and writes.
	HTTP net.Listener
	// Namenodes has the host:port of at least one namenode.
	Namenodes []string
	// Credential is the secret that all of the cluster's daemons share to authenticate one another.
	Credential string

	// Reserve is the bytes to keep free on each disk. The default is 1 GiB, or a
	// twentieth of the disk if that is less.
	Reserve int64
	// RepairRate limits how fast this node sends replicas to other nodes for re-replication, in bytes a
	// second. The default is 128 MiB; a negative rate is unlimited.
	RepairRate int64
	// ScrubRate limits how fast the block scanner verifies replicas in the background, in bytes a second. The
	// default is 16 MiB; a negative rate is unlimited.
	ScrubRate int64
	// ScrubEvery is the time between the starts of two passes of the block scanner over all replicas. The
	// default is a week. The first pass starts within ten minutes.
	ScrubEvery time.Duration
	// MaxTransfers limits the number of concurrent block transfers. The default is 2048.
	MaxTransfers int
	// Closing Leave starts a graceful shutdown: Run returns once the transfers in progress have ended, or
	// Grace has passed. The default is nil, which is never closed.
	Leave <-chan struct{}
	// Grace is how long a graceful shutdown waits for transfers. The default of two seconds is short because
	// a write that needs this node waits only five seconds for it to restart, and a write that is cut off
	// continues on the rest of its pipeline.
	Grace time.Duration
	// Log defaults to slog.Default().
	Log *slog.Logger

	// HadoopNetworks are the networks, besides loopback, whose hosts may use block transfer, Hadoop IPC and
	// WebHDFS. Those protocols are plain text, and trust the user name that a caller states. The default is
	// none.
	HadoopNetworks []netip.Prefix
	// HadoopSuperuser lets callers in HadoopNetworks act as a superuser. The
	// default is false.
	HadoopSuperuser bool
	// HadoopTokenNetworks are the networks whose hosts may use the same protocols, in plain text, but only with
	// a token. The default is none.
	HadoopTokenNetworks []netip.Prefix
	// HTTPHosts are the host names that an HTTP request's Host header may give, besides localhost
	// and IP addresses. The default is none.
	HTTPHosts []string
}

func (c Config) withDefaults() (Config, error) {
	switch {
	case c.Name == "" || c.Credential == "" || c.Listener == nil || c.HTTP == nil:
		return c, errcode.Invalid.Errorf("a datanode needs a Name, a Credential, a Listener and an HTTP listener")
	case c.Reserve < 0 || c.ScrubEvery < 0 || c.MaxTransfers < 0:
		return c, errcode.Invalid.Errorf("a datanode's Reserve, ScrubEvery and MaxTransfers cannot be negative")
	}
	c.Rack = cmp.Or(c.Rack, "/default-rack")
	c.RepairRate = cmp.Or(c.RepairRate, 128<<20)
	c.ScrubRate = cmp.Or(c.ScrubRate, 16<<20)
	c.ScrubEvery = cmp.Or(c.ScrubEvery, 7*24*time.Hour)
	c.Grace = cmp.Or(c.Grace, 2*time.Second)
	c.Log = cmp.Or(c.Log, slog.Default())
	return c, nil
}

// Run runs a datanode until ctx ends, and then returns nil. It returns an error sooner if the namenodes
// reject its registration, or if all its volumes have failed. Either way Run closes the listeners, and leaves
// no goroutine behind.
func Run(ctx context.Context, cfg Config) error { return run(ctx, cfg, vfs.OS{}) }

func run(ctx context.Context, cfg Config, fsys vfs.FS) error {
	for _, l := range []net.Listener{cfg.Listener, cfg.HTTP} {
		if l != nil {
			defer l.Close()
		}
	}
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	secret := auth.Secret(cfg.Credential)
	namenode, err := failover.Dial(cfg.Namenodes, secret)
	if err != nil {
		return err
	}
	defer namenode.Close()
	replicas, err := replicastore.Open(replicastore.Config{FS: fsys, Dirs: cfg.Dirs, Reserve: cfg.Reserve, Log: cfg.Log})
	if err != nil {
		return err
	}
	defer replicas.Close()
	files, err := webhdfs.NewFiles(cfg.Namenodes, cfg.Credential, cfg.Name)
	if err != nil {
		return err
	}
	defer files.Close()

	gate := compat.Gate{
		Secret:        secret,
		TokenNetworks: cfg.HadoopTokenNetworks,
		Users:         fspb.NewUserServiceClient(namenode),
		Networks:      cfg.HadoopNetworks,
		Superuser:     cfg.HadoopSuperuser,
		Namenode:      fspb.NewNamespaceServiceClient(namenode),
	}
	revocations, leader := new(revocation.List), fspb.NewClusterServiceClient(namenode)
	blocks := &xceiver.Server{
		Store: replicas, Secret: secret, Revocations: revocations, Leader: leader,
		Gate: gate, Log: cfg.Log, MaxTransfers: cfg.MaxTransfers,
	}
	var served metrics.Calls
	instance := rand.Text()
	control := rpc.NewServer(secret, served.Intercept)
	fspb.RegisterDatanodeServiceServer(control, &rpcserver.Service{
		Store: replicas, Instance: instance,
		Client: &datatransfer.Client{Name: cfg.Name, Secret: secret}, RepairThrottle: throttle(cfg.RepairRate),
	})
	heartbeats := &heartbeat.Sender{
		Node: &fspb.Datanode{
			StorageId: replicas.Identity().StorageID, Name: cfg.Name, Rack: cfg.Rack,
			Addr: cfg.Listener.Addr().String(), HttpAddr: cfg.HTTP.Addr().String(), BlockTokenVersion: auth.TokenVersion,
		},
		Store: replicas, Transfers: blocks.Transfers, Revocations: revocations, Leader: leader,
		Instance: instance, Namenodes: cfg.Namenodes, Secret: secret, Log: cfg.Log,
	}
	health := func(context.Context) httpserver.Health { return httpserver.Health{Waiting: heartbeats.Waiting()} }
	hadoopIPC := rpcserver.NewIPCServer(replicas, gate, cfg.Log)
	webHDFS := &webhdfs.Handler{Ops: files.Ops(), Gate: gate, Log: cfg.Log}
	site := httpserver.Site{
		Role: "datanode", Dirs: cfg.Dirs, Calls: &served, Metrics: reportMetrics(blocks),
		Health: health, Secret: secret, Hosts: cfg.HTTPHosts, Routes: webHDFS.Routes(),
	}
	mux := portmux.New(cfg.Listener, secret)
	transfers, calls, hadoopCalls := mux.Listen(portmux.Transfer), mux.Listen(portmux.GRPC), mux.Listen(portmux.IPC)

	awaitTransfers := func(ctx context.Context) { shutdown.WaitWhile(ctx, cfg.Grace, blocks.Busy) }
	ctx, stop := shutdown.AfterHandOff(ctx, cfg.Leave, awaitTransfers)
	defer stop()
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return mux.Serve(ctx) })
	parts.Go(func() error { return blocks.Serve(ctx, transfers) })
	parts.Go(func() error { return rpc.Serve(ctx, control, calls) })
	parts.Go(func() error { return hadoopIPC.Serve(ctx, hadoopCalls) })
	parts.Go(func() error { return site.Serve(ctx, cfg.HTTP) })
	// A graceful shutdown stops the heartbeats at once. The namenode then places no new blocks on this node,
	// and lists it last to readers.
	heartbeatCtx, stopHeartbeats := shutdown.AfterHandOff(ctx, cfg.Leave, func(context.Context) {})
	defer stopHeartbeats()
	parts.Go(func() error { return heartbeats.Run(heartbeatCtx) })
	parts.Go(func() error { return replicas.Watch(ctx) })
	parts.Go(func() error {
		replicas.SavePositions(ctx)
		return nil
	})
	parts.Go(func() error {
		scanner.Scan(ctx, replicas, cfg.ScrubEvery, throttle(cfg.ScrubRate), cfg.Log)
		return nil
	})
	parts.Go(func() error {
		scanner.Report(ctx, replicas, fspb.NewNamespaceServiceClient(namenode), cfg.Log)
		return nil
	})
	return parts.Wait()
}

// Package datanode is the daemon that stores blocks.
//
// It keeps replicas in its data folders, moves them in Hadoop's data transfer
// protocol, and does as the leading namenode asks. It decides nothing about the
// namespace, and deletes a replica only on the namenode's order.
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
	"github.com/tusk/tusk/datanode/internal/rpcserver"
	"github.com/tusk/tusk/datanode/internal/scanner"
	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/datanode/internal/xceiver"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/internal/base/shutdown"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/ipc"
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
	// Name is the node's name, which the tasktracker beside it shares.
	Name string
	// Rack is a path such as "/default-rack", which is the default.
	Rack string
	// Dirs are the data folders, one for each disk. They are made if missing.
	Dirs []string
	// Listener carries block transfer, gRPC and Hadoop IPC. Its address is the
	// one that clients are given.
	Listener net.Listener
	// HTTP answers health checks and /metrics, and carries the data of WebHDFS.
	HTTP net.Listener
	// Namenodes has the host:port of at least one namenode.
	Namenodes []string
	// Credential is the cluster's secret.
	Credential string

	// Reserve is the bytes to keep free on each disk. The default is 1 GiB, or a
	// twentieth of the disk if that is less.
	Reserve int64
	// RepairRate limits the copies that this node sends for repair, in bytes a
	// second. The default is 128 MiB; a negative rate is unlimited.
	RepairRate int64
	// ScrubRate limits background verification likewise. The default is 16 MiB.
	ScrubRate int64
	// ScrubEvery is the time between the starts of two passes over all replicas.
	// The default is a week. The first starts within ten minutes.
	ScrubEvery time.Duration
	// MaxTransfers bounds the block transfers at one time. The default is 2048.
	MaxTransfers int
	// Closing Leave makes Run return, once transfers under way have ended or had
	// Grace to. The default is nil, which is never closed.
	Leave <-chan struct{}
	// Grace defaults to two seconds. A write that needs this node waits only five
	// for it to be back, and one that is cut off carries on without it.
	Grace time.Duration
	// Log defaults to slog.Default().
	Log *slog.Logger

	// HadoopNetworks may use block transfer, Hadoop IPC and WebHDFS, besides
	// loopback. Those protocols are plain text, and take a caller's word for its
	// name. The default is none.
	HadoopNetworks []netip.Prefix
	// HadoopSuperuser lets callers in HadoopNetworks act as a superuser. The
	// default is false.
	HadoopSuperuser bool
	// HTTPHosts are the names that HTTP requests may use, besides localhost and
	// IP addresses. The default is none.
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

// Run runs a datanode until ctx ends, and then returns nil. It returns an error
// sooner if the namenodes refuse it, or none of its folders works. Either way it
// closes the listeners, and leaves no goroutine behind.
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

	gate := compat.Gate{Policy: secret.Policy(), Networks: cfg.HadoopNetworks, Superuser: cfg.HadoopSuperuser, Namenode: fspb.NewNamespaceServiceClient(namenode)}
	blocks := &xceiver.Server{Store: replicas, Secret: secret, Gate: gate, Log: cfg.Log, MaxTransfers: cfg.MaxTransfers}
	var served metrics.Calls
	instance := rand.Text()
	control := rpc.NewServer(secret, served.Intercept)
	fspb.RegisterDatanodeServiceServer(control, &rpcserver.Service{
		Store: replicas, Instance: instance,
		Client: &datatransfer.Client{Name: cfg.Name, Secret: secret}, RepairPace: throttle(cfg.RepairRate),
	})
	membership := &heartbeat.Member{
		Node: &fspb.Datanode{
			StorageId: replicas.Identity().StorageID, Name: cfg.Name, Rack: cfg.Rack,
			Addr: cfg.Listener.Addr().String(), HttpAddr: cfg.HTTP.Addr().String(),
		},
		Store: replicas, Transfers: blocks.Transfers, Leader: fspb.NewClusterServiceClient(namenode),
		Instance: instance, Namenodes: cfg.Namenodes, Secret: secret, Log: cfg.Log,
	}
	health := func(context.Context) httpserver.Health { return httpserver.Health{Waiting: membership.Waiting()} }
	lengths := &ipc.Server{Protocol: rpcserver.Protocol, Methods: rpcserver.Methods(replicas), Gate: gate, Log: cfg.Log}
	site := httpserver.Site{
		Role: "datanode", Dirs: cfg.Dirs, Calls: &served, Metrics: report(blocks),
		Health: health, Secret: secret, Hosts: cfg.HTTPHosts, Routes: (&webhdfs.Handler{Ops: files.Ops(), Gate: gate, Log: cfg.Log}).Routes(),
	}
	mux := portmux.New(cfg.Listener, secret)
	transfers, calls, hadoopCalls := mux.Listen(portmux.Transfer), mux.Listen(portmux.GRPC), mux.Listen(portmux.IPC)

	ctx, stop := shutdown.AfterHandOff(ctx, cfg.Leave, func(ctx context.Context) { shutdown.WaitWhile(ctx, cfg.Grace, blocks.Busy) })
	defer stop()
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return mux.Serve(ctx) })
	parts.Go(func() error { return blocks.Serve(ctx, transfers) })
	parts.Go(func() error { return rpc.Serve(ctx, control, calls) })
	parts.Go(func() error { return lengths.Serve(ctx, hadoopCalls) })
	parts.Go(func() error { return site.Serve(ctx, cfg.HTTP) })
	// Without heartbeats it is given no new blocks, and is every reader's last choice.
	beating, silence := shutdown.AfterHandOff(ctx, cfg.Leave, func(context.Context) {})
	defer silence()
	parts.Go(func() error { return membership.Run(beating) })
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

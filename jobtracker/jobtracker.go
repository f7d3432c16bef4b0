// Package jobtracker is the daemon that runs jobs: it plans their splits,
// places their tasks on tasktrackers and publishes their output.
//
// It keeps nothing on its own disk. Its lease and its records are in the
// namenodes' replicated state, so of any number of jobtrackers one is active,
// and whichever is active next carries on with every job.
package jobtracker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/jobtracker/internal/console"
	"github.com/tusk/tusk/jobtracker/internal/jobmanager"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

// Config configures a jobtracker.
type Config struct {
	// Name must differ among jobtrackers: one that restarts under its old name
	// takes its lease back at once. The default is the host name.
	Name string
	// Dir is locked while the jobtracker runs.
	Dir string
	// Listener serves gRPC, and HTTP the console and the health checks.
	Listener, HTTP net.Listener
	// HTTPHosts are the names that HTTP requests may use, besides localhost and
	// IP addresses.
	HTTPHosts []string
	// Namenodes holds the addresses of some or all namenodes.
	Namenodes []string
	// Credential is the cluster credential.
	Credential string
	// DeadAfter is how long a tasktracker may be silent before its work is
	// given to others. One whose connection breaks is not waited for. The
	// default is 30 seconds.
	DeadAfter time.Duration
	// KeepJobs is how many jobs the history keeps. The default is 1000.
	KeepJobs int
	// DriverGrace is how long a driver's temporary directory outlasts the driver's connection, so that the driver can
	// connect again. The default is 30 seconds.
	DriverGrace time.Duration
	// Closing Leave makes Run return, once it has freed any lease for a standby.
	Leave <-chan struct{}
	// Log defaults to slog.Default().
	Log *slog.Logger
}

// minDeadAfter keeps heartbeats from becoming a load of their own.
const minDeadAfter = 100 * time.Millisecond

func (c *Config) complete() (err error) {
	c.DeadAfter = cmp.Or(c.DeadAfter, 30*time.Second)
	c.KeepJobs = cmp.Or(c.KeepJobs, 1000)
	c.DriverGrace = cmp.Or(c.DriverGrace, 30*time.Second)
	c.Log = cmp.Or(c.Log, slog.Default())
	switch {
	case c.DeadAfter < minDeadAfter:
		return errcode.Invalid.Errorf("a jobtracker cannot give up a worker after %s; the least is %s", c.DeadAfter, minDeadAfter)
	case c.KeepJobs < 0:
		return errcode.Invalid.Errorf("a jobtracker cannot keep %d jobs", c.KeepJobs)
	case c.Name == "":
		c.Name, err = os.Hostname()
	}
	return err
}

// Run runs a jobtracker until ctx ends, and then returns nil. It closes the
// listeners, and leaves no goroutine behind.
func Run(ctx context.Context, cfg Config) (err error) {
	defer cfg.Listener.Close()
	defer cfg.HTTP.Close()
	if err := cfg.complete(); err != nil {
		return err
	}
	lock, err := durable.LockDir(cfg.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()

	secret := auth.Secret(cfg.Credential)
	namenodes, err := failover.Dial(cfg.Namenodes, secret)
	if err != nil {
		return err
	}
	defer namenodes.Close()
	files, err := client.New(client.Config{Namenodes: cfg.Namenodes, Credential: cfg.Credential, User: "jobtracker"})
	if err != nil {
		return err
	}
	defer files.Close()
	pool := rpc.NewPool(secret)
	defer pool.Close()

	l := &lease{
		self:    &fspb.Jobtracker{Name: cfg.Name, Addr: cfg.Listener.Addr().String(), HttpAddr: cfg.HTTP.Addr().String()},
		records: fspb.NewJobStoreServiceClient(namenodes),
		files:   files,
		config: jobmanager.Config{
			DeadAfter: cfg.DeadAfter, KeepJobs: cfg.KeepJobs, DriverGrace: cfg.DriverGrace, Pool: pool, Log: cfg.Log,
		},
	}
	pages := console.New(console.Config{
		Addr: l.self.GetHttpAddr(), Secret: secret, Term: l.current, Files: files, Leader: namenodes, Pool: pool, Namenodes: cfg.Namenodes,
	})
	var served metrics.Calls
	server := rpc.NewUserServer(secret, submitters(fspb.NewUserServiceClient(namenodes)), served.Intercept)
	jobpb.RegisterJobServiceServer(server, jobService{lease: l, console: pages})
	jobpb.RegisterTrackerServiceServer(server, trackerService{lease: l})
	site := httpserver.Site{
		Role: "jobtracker", Dirs: []string{cfg.Dir}, Calls: &served, Metrics: l.metrics,
		Health: l.health, Secret: secret, Hosts: cfg.HTTPHosts, Pages: pages,
	}
	mux := portmux.New(cfg.Listener, secret)
	calls := mux.Listen(portmux.GRPC)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		defer stop()
		return l.campaignUntil(ctx, cfg.Leave)
	})
	g.Go(func() error { return mux.Serve(ctx) })
	g.Go(func() error { return rpc.Serve(ctx, server, calls) })
	g.Go(func() error { return site.Serve(ctx, cfg.HTTP) })
	return g.Wait()
}

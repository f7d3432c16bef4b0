// Package jobtracker is the daemon that runs jobs: it plans their splits, places their tasks on tasktrackers and
// publishes their output.
//
// A jobtracker keeps nothing on its own disk. The job records, and the lease that elects the active jobtracker, are
// in the namenodes' replicated state. Any number of jobtrackers may run: one is active, and when a standby takes
// over it resumes every job.
package jobtracker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/internal/mapred/trackerdaemon"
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
	// Name must be unique among jobtrackers, because a jobtracker that restarts under its old name takes the lease
	// back at once, without waiting for it to expire. The default is the host name.
	Name string
	// Dir is the jobtracker's local directory, which is locked while the jobtracker runs.
	Dir string
	// Listener serves gRPC. HTTP serves the console and the health checks.
	Listener, HTTP net.Listener
	// HistoryHTTP, if not nil, is a second listener for the console and the health checks, meant for the port of
	// Hadoop's job history server.
	HistoryHTTP net.Listener
	// HTTPHosts are the names that HTTP requests may use, besides localhost and
	// IP addresses.
	HTTPHosts []string
	// Namenodes holds the addresses of some or all namenodes.
	Namenodes []string
	// Credential is the cluster credential.
	Credential string
	// DeadAfter is how long a tasktracker may be silent before its work is given to other tasktrackers. A
	// tasktracker whose connection breaks is dropped at once. The default is 30 seconds.
	DeadAfter time.Duration
	// KeepJobs is how many jobs the history keeps. The default is 1000.
	KeepJobs int
	// DriverGrace is how long the temporary directory of a driver (a program that submits jobs) is kept after the
	// driver's connection breaks, so that the driver can connect again. The default is 30 seconds.
	DriverGrace time.Duration
	// Closing Leave starts a graceful shutdown: the jobtracker releases the lease, if it holds it, so that a
	// standby can take over at once, and then Run returns.
	Leave <-chan struct{}
	// Log defaults to slog.Default().
	Log *slog.Logger
}

// minDeadAfter is the least Config.DeadAfter. Heartbeats are sent several times per DeadAfter, so a smaller value
// would make them a load of their own.
const minDeadAfter = 100 * time.Millisecond

func (c *Config) complete() (err error) {
	c.DeadAfter = cmp.Or(c.DeadAfter, 30*time.Second)
	c.KeepJobs = cmp.Or(c.KeepJobs, 1000)
	c.DriverGrace = cmp.Or(c.DriverGrace, 30*time.Second)
	c.Log = cmp.Or(c.Log, slog.Default())
	switch {
	case c.DeadAfter < minDeadAfter:
		const format = "a jobtracker cannot give up a worker after %s; the least is %s"
		return errcode.Invalid.Errorf(format, c.DeadAfter, minDeadAfter)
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
	if cfg.HistoryHTTP != nil {
		defer cfg.HistoryHTTP.Close()
	}
	if err := cfg.complete(); err != nil {
		return err
	}
	res, err := trackerdaemon.Open(cfg.Dir, client.Config{
		Namenodes: cfg.Namenodes, Credential: cfg.Credential, User: "jobtracker",
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, res.Close()) }()
	pool := rpc.NewPool(res.Secret)
	defer pool.Close()

	l := &lease{
		self:    &fspb.Jobtracker{Name: cfg.Name, Addr: cfg.Listener.Addr().String(), HttpAddr: cfg.HTTP.Addr().String()},
		records: fspb.NewJobStoreServiceClient(res.Namenodes),
		files:   res.Files,
		config: jobmanager.Config{
			DeadAfter: cfg.DeadAfter, KeepJobs: cfg.KeepJobs, DriverGrace: cfg.DriverGrace,
			Namenodes: res.Namenodes, Secret: res.Secret, Pool: pool, Log: cfg.Log,
		},
	}
	pages := console.New(console.Config{
		Addr: l.self.GetHttpAddr(), Secret: res.Secret, Manager: l.current,
		Files: res.Files, Leader: res.Namenodes, Pool: pool, Namenodes: cfg.Namenodes,
	})
	var served metrics.Calls
	server := rpc.NewUserServer(res.Secret, submitters(fspb.NewUserServiceClient(res.Namenodes)), served.Intercept)
	jobpb.RegisterJobServiceServer(server, jobService{lease: l, console: pages})
	jobpb.RegisterTrackerServiceServer(server, trackerService{lease: l})
	site := httpserver.Site{
		Role: "jobtracker", Dirs: []string{cfg.Dir}, Calls: &served, Metrics: l.metrics,
		Health: l.health, Secret: res.Secret, Hosts: cfg.HTTPHosts, Pages: pages,
	}
	servers := trackerdaemon.Servers{Mux: portmux.New(cfg.Listener, res.Secret), RPC: server, HTTP: cfg.HTTP, Site: site}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	campaign := func(ctx context.Context) error {
		defer stop()
		return l.campaignUntil(ctx, cfg.Leave)
	}
	if cfg.HistoryHTTP == nil {
		return servers.Serve(ctx, campaign)
	}
	return servers.Serve(ctx, campaign, func(ctx context.Context) error { return site.Serve(ctx, cfg.HistoryHTTP) })
}

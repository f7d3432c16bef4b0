// Package tasktracker is the daemon that runs tasks, each attempt as a child
// process, and serves their map output to reducers.
//
// Its attempts belong to one membership of the active jobtracker, and are killed
// when that ends. Finished maps are kept, and offered to the next. A built-in
// job's attempt re-executes the tasktracker's own binary, whose main function must
// therefore begin with mr.RunIfTask.
package tasktracker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/proc"
	"github.com/tusk/tusk/internal/base/shutdown"
	"github.com/tusk/tusk/internal/base/sysinfo"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/shuffle"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
	"github.com/tusk/tusk/tasktracker/internal/localizer"
	"github.com/tusk/tusk/tasktracker/internal/runner"
)

// Config configures a tasktracker.
type Config struct {
	// Name is that of the datanode beside it, whose blocks count as local. The
	// default is the host name.
	Name string
	// Rack is a path such as "/default-rack", which is the default.
	Rack string
	// Dir holds the files of running jobs, and is locked.
	Dir string
	// Listener serves map output and logs, and HTTP the health checks.
	Listener, HTTP net.Listener
	// HTTPHosts are the names that HTTP requests may use, besides localhost, IP
	// addresses and its own.
	HTTPHosts []string
	// Namenodes holds the addresses of some or all namenodes.
	Namenodes []string
	// Credential is the cluster credential.
	Credential string
	// Memory is the bytes that the budgets of its attempts may add up to. The
	// default is three quarters of the machine's, and at least one default budget.
	Memory int64
	// Slots is how many attempts run at once. The default is one a core, or as
	// many as Memory has default budgets for, if that is fewer.
	Slots int
	// CacheSize is the bytes of job files to keep for later jobs. The default is 10 GiB.
	CacheSize int64
	// Closing Leave makes Run take no more attempts, and return once no job needs
	// those it runs or the map output it holds, or after Grace. The default
	// is 20 seconds. What is cut short runs elsewhere, and is not a failure.
	Leave <-chan struct{}
	Grace time.Duration
	// Log defaults to slog.Default().
	Log *slog.Logger
}

func (c *Config) complete() (err error) {
	if c.Slots < 0 {
		return errcode.Invalid.Errorf("a tasktracker cannot have %d slots", c.Slots)
	}
	c.Rack = cmp.Or(c.Rack, "/default-rack")
	total, err := sysinfo.Memory()
	if err != nil {
		return err
	}
	const budget = jobconf.DefaultMemoryMiB << 20
	c.Memory = cmp.Or(c.Memory, max(total/4*3, budget))
	c.Slots = cmp.Or(c.Slots, min(runtime.GOMAXPROCS(0), int(max(c.Memory/budget, 1))))
	c.CacheSize = cmp.Or(c.CacheSize, 10<<30)
	c.Grace = cmp.Or(c.Grace, 20*time.Second)
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.Dir, err = filepath.Abs(c.Dir); err == nil && c.Name == "" {
		c.Name, err = os.Hostname()
	}
	return err
}

// Run runs a tasktracker until ctx ends, and then returns nil. It closes the
// listeners, and leaves no goroutine or process behind.
func Run(ctx context.Context, cfg Config) (err error) {
	defer cfg.Listener.Close()
	defer cfg.HTTP.Close()
	if err := cfg.complete(); err != nil {
		return err
	}
	binary, err := proc.Executable()
	if err != nil {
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

	files, err := client.New(client.Config{Namenodes: cfg.Namenodes, Credential: cfg.Credential, User: "tasktracker", Node: cfg.Name})
	if err != nil {
		return err
	}
	defer files.Close()

	host := runner.Host{Binary: binary, Dir: filepath.Join(cfg.Dir, "jobs"), Node: cfg.Name, Namenodes: cfg.Namenodes, Secret: secret, Log: cfg.Log}
	if host.Cache, err = localizer.Open(filepath.Join(cfg.Dir, "cache"), cfg.CacheSize, files); err != nil {
		return err
	}
	attempts, err := runner.New(host)
	if err != nil {
		return err
	}
	m := &member{cfg: cfg, attempts: attempts, directory: fspb.NewJobStoreServiceClient(namenodes), waiting: "looking for the jobtracker"}
	return errors.Join(serve(ctx, m, host), attempts.Close())
}

func serve(ctx context.Context, m *member, host runner.Host) error {
	mux := portmux.New(m.cfg.Listener, host.Secret)
	fetches, calls := mux.Listen(portmux.Shuffle), mux.Listen(portmux.GRPC)
	outputs := shuffle.Server{Secret: host.Secret, Path: host.MapOutputPath}
	server := rpc.NewServer(host.Secret)
	jobpb.RegisterWorkerServiceServer(server, workerService{host: host})
	site := httpserver.Site{Role: "tasktracker", Dirs: []string{m.cfg.Dir}, Metrics: m.metrics, Health: m.health, Secret: host.Secret, Hosts: m.cfg.HTTPHosts}

	ctx, stop := shutdown.AfterHandOff(ctx, m.cfg.Leave, m.linger)
	defer stop()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return m.run(ctx) })
	g.Go(func() error {
		m.attempts.Watch(ctx)
		return nil
	})
	g.Go(func() error { return mux.Serve(ctx) })
	g.Go(func() error { return outputs.Serve(ctx, fetches) })
	g.Go(func() error { return rpc.Serve(ctx, server, calls) })
	g.Go(func() error { return site.Serve(ctx, m.cfg.HTTP) })
	return g.Wait()
}

type workerService struct {
	jobpb.UnimplementedWorkerServiceServer
	host runner.Host
}

func (s workerService) ReadLocalLog(_ context.Context, req *jobpb.ReadLocalLogRequest) (*jobpb.ReadLocalLogResponse, error) {
	id, err := jobid.ParseAttempt(req.GetAttemptId())
	if err != nil {
		return nil, err
	}
	chunk, err := s.host.ReadLog(id, req.GetOffset())
	return &jobpb.ReadLocalLogResponse{Chunk: chunk}, err
}

// Package tasktracker is the daemon that runs tasks, each attempt as a child
// process, and serves their map output to reducers.
//
// All that it holds belongs to one membership of the active jobtracker. When
// that ends, its attempts are killed and their files removed, and it joins
// afresh. An attempt re-executes the tasktracker's own binary, whose main
// function must therefore begin with mr.RunIfTask.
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

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/durable"
	"github.com/tusk/tusk/internal/engine/shuffle"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/leader"
	"github.com/tusk/tusk/internal/portmux"
	"github.com/tusk/tusk/internal/web"
	"github.com/tusk/tusk/proto/fspb"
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
	// Listener serves map output, and HTTP the health checks.
	Listener, HTTP net.Listener
	// Namenodes holds the addresses of some or all namenodes.
	Namenodes []string
	// Credential is the cluster credential.
	Credential string
	// Slots is how many attempts run at once. The default is one a core.
	Slots int
	// Log defaults to slog.Default().
	Log *slog.Logger
}

func (c *Config) complete() (err error) {
	if c.Slots < 0 {
		return fault.Invalid.Errorf("a tasktracker cannot have %d slots", c.Slots)
	}
	c.Rack = cmp.Or(c.Rack, "/default-rack")
	c.Slots = cmp.Or(c.Slots, runtime.GOMAXPROCS(0))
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
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	lock, err := durable.LockDir(cfg.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()

	secret := auth.Secret(cfg.Credential)
	namenodes, err := leader.Dial(cfg.Namenodes, secret)
	if err != nil {
		return err
	}
	defer namenodes.Close()

	host := runner.Host{Binary: binary, Dir: filepath.Join(cfg.Dir, "jobs"), Node: cfg.Name, Namenodes: cfg.Namenodes, Secret: secret, Log: cfg.Log}
	if err := host.Clear(); err != nil {
		return err
	}
	m := &member{cfg: cfg, host: host, directory: fspb.NewJobStoreServiceClient(namenodes), waiting: "looking for the jobtracker"}
	mux := portmux.New(cfg.Listener)
	fetches := mux.Listen(portmux.Shuffle)
	outputs := shuffle.Server{Secret: secret, Path: host.MapOutputPath}

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return m.run(ctx) })
	g.Go(func() error { return mux.Serve(ctx) })
	g.Go(func() error { return outputs.Serve(ctx, fetches) })
	g.Go(func() error { return web.Serve(ctx, cfg.HTTP, m.health) })
	return g.Wait()
}

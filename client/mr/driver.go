package mr

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/mapred/builtin"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobfs"
	"github.com/tusk/tusk/internal/mapred/jobreport"
)

// A Driver is one run of a Program. It runs jobs on a cluster or, with --local, within this process. It is not safe
// for concurrent use.
type Driver struct {
	// Stdout is for results, and Stderr for progress.
	Stdout, Stderr io.Writer
	// Flags holds the options that every program has, and is named after the command. Add the program's own options
	// to it before calling Parse.
	Flags *flag.FlagSet

	program       *Program
	args          []string
	connect       func(context.Context) (client.Config, error)
	options       Options
	conf          hadoopxml.Conf
	detach, local bool

	cluster *Cluster
	warned  map[string]bool
	scratch []scratchDir
}

func newDriver(p *Program, inv Invocation) *Driver {
	if inv.Connect == nil {
		inv.Connect = func(context.Context) (client.Config, error) { return client.LoadConfig() }
	}
	inv.Stdout, inv.Stderr = cmp.Or(inv.Stdout, io.Discard), cmp.Or(inv.Stderr, io.Discard)
	d := &Driver{
		Stdout: inv.Stdout, Stderr: inv.Stderr, Flags: flag.NewFlagSet(cmp.Or(inv.Command, p.Name), flag.ContinueOnError),
		program: p, args: inv.Args, connect: inv.Connect,
		options: Options{}.clone(), conf: hadoopxml.Conf{}, warned: map[string]bool{},
	}
	d.declareFlags()
	return d
}

// Cluster returns the connection to the cluster, for a driver that runs jobs concurrently or watches them itself.
// The connection is closed when Program.Drive returns.
func (d *Driver) Cluster(ctx context.Context) (*Cluster, error) {
	if d.local {
		return nil, errcode.Invalid.Errorf("%s needs a cluster, so it cannot go with --local", d.program.Name)
	}
	if d.cluster != nil {
		return d.cluster, nil
	}
	cfg, err := d.connect(ctx)
	if err == nil {
		d.cluster, err = Dial(cfg)
	}
	return d.cluster, err
}

func (d *Driver) store(ctx context.Context) (jobfs.Store, error) {
	if d.local {
		return jobfs.Local{}, nil
	}
	c, err := d.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	return jobfs.Cluster{Client: c.files}, nil
}

// Run runs a job to its end, and prints its progress and counters. If ctx ends, the job is killed. With --detach,
// Run prints the job's ID and returns at once.
func (d *Driver) Run(ctx context.Context, job *Job, opts Options) (Status, error) {
	conf, err := job.configure(opts.Config)
	if err != nil {
		return Status{}, err
	}
	if !d.lists(job) {
		const format = "job %s is missing from Program.Jobs, so its tasks could not find it"
		return Status{}, errcode.Invalid.Errorf(format, job.name)
	}
	for _, key := range jobconf.Ineffective(conf) {
		if !d.warned[key] {
			d.warned[key] = true
			fmt.Fprintf(d.Stderr, "Warning: %s has no effect on this job\n", key)
		}
	}
	if err := d.checkScratch(ctx); err != nil {
		return Status{}, err
	}
	if d.local {
		return d.runLocal(ctx, job, opts)
	}
	cluster, err := d.Cluster(ctx)
	if err != nil {
		return Status{}, err
	}
	run, err := cluster.Submit(ctx, job, opts)
	if err != nil {
		return Status{}, err
	}
	if d.detach {
		run.announce(d.Stderr)
		_, err = fmt.Fprintln(d.Stdout, run.ID())
		return Status{State: Running}, err
	}
	return run.follow(ctx, d.Stderr)
}

func (d *Driver) runLocal(ctx context.Context, job *Job, opts Options) (Status, error) {
	status, err := job.runLocal(ctx, opts)
	if err == nil {
		jobreport.PrintCounters(d.Stderr, status.GetCounters())
	}
	return newStatus(status), err
}

// lists reports whether job is in Program.Jobs, where each task process looks up its job's code by name.
func (d *Driver) lists(job *Job) bool {
	// Streaming defines a new Job for each run, equivalent to the one in Program.Jobs. Tusk's own
	// commands and local runs therefore compare jobs by name instead of by pointer.
	byName := d.local || builtin.Version() != ""
	return slices.ContainsFunc(d.program.Jobs, func(j *Job) bool { return j == job || byName && j.name == job.name })
}

func (d *Driver) close(ctx context.Context) {
	for _, s := range d.scratch {
		s.remove(ctx)
	}
	if d.cluster != nil {
		_ = d.cluster.Close()
	}
}

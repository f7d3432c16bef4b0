package mr

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/tusk/tusk/client"
)

// Main is all that the main function of a program with one job needs to call.
// The program takes the arguments [OPTION]... IN... OUT.
func Main(job *Job) { job.Program().Main() }

// A Program is a command line that runs jobs.
type Program struct {
	// Name and Summary introduce it, and Operands is a line such as "IN... OUT".
	Name, Summary, Operands string
	// Jobs are all that it may run. Their names must differ.
	Jobs []*Job
	// Drive declares any flags, calls Driver.Parse, and runs the jobs.
	Drive func(ctx context.Context, d *Driver) error
	// Detachable allows --detach: Drive runs one job, and has no use for its result.
	Detachable bool
}

// Program returns the program that Main runs.
func (j *Job) Program() *Program {
	return &Program{
		Name: j.name, Summary: j.summary, Operands: "IN... OUT", Jobs: []*Job{j}, Detachable: true,
		Drive: func(ctx context.Context, d *Driver) error {
			opts, paths, err := d.Parse(2, -1)
			if err != nil {
				return err
			}
			opts.Inputs, opts.Output = paths[:len(paths)-1], paths[len(paths)-1]
			_, err = d.Run(ctx, j, opts)
			return err
		},
	}
}

// Main runs an attempt if a tasktracker started this process, and otherwise the
// driver. Then it exits. An interrupt kills the job under way.
func (p *Program) Main() {
	RunIfTask(p.Jobs...)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	command := filepath.Base(os.Args[0])
	err := p.Run(ctx, Invocation{Command: command, Args: os.Args[1:], Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", command, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// An Invocation is what a Program takes from its surroundings.
type Invocation struct {
	// Command is how messages name the program. The default is Program.Name.
	Command string
	// Args are those after the command.
	Args []string
	// Stdout and Stderr are the Driver's. Nil discards.
	Stdout, Stderr io.Writer
	// Connect finds the cluster, when one is first needed. The default is
	// client.LoadConfig.
	Connect func(context.Context) (client.Config, error)
}

// Run runs the driver, for a test or within another command.
func (p *Program) Run(ctx context.Context, inv Invocation) error {
	d := newDriver(p, inv)
	defer d.close(ctx)
	err := p.Drive(ctx, d)
	if errors.Is(err, flag.ErrHelp) {
		d.printUsage()
		return nil
	}
	return err
}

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
	// Name, Summary and Operands are shown in the usage message. Operands is a line such as "IN... OUT".
	Name, Summary, Operands string
	// Jobs lists every job that the program may run. The jobs' names must differ.
	Jobs []*Job
	// Drive declares any flags, calls Driver.Parse, and runs the jobs.
	Drive func(ctx context.Context, d *Driver) error
	// Detachable allows --detach. Set it if Drive runs only one job, and does not need that job's result.
	Detachable bool
}

// Program returns the command-line program that runs just this job, which is what the function Main runs.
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

// Main runs an attempt if a tasktracker started this process, and otherwise runs the driver. It then exits the
// process. An interrupt kills the job that is running.
func (p *Program) Main() {
	RunIfTask(p.Jobs...)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // restore the default handling, so that a second signal ends the process
	command := filepath.Base(os.Args[0])
	err := p.Run(ctx, Invocation{Command: command, Args: os.Args[1:], Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", command, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// An Invocation holds the command line, output streams and cluster for one run of a Program.
type Invocation struct {
	// Command is how messages name the program. The default is Program.Name.
	Command string
	// Args are the arguments after the command's name.
	Args []string
	// Stdout and Stderr become the Driver's fields of the same names. Output to a nil writer is discarded.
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

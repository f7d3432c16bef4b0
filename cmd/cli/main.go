// Package cli implements the hdfs, mrjob and tusk commands.
//
// Each binary contains all three commands, and acts as the one whose name it was started under. So
// any of the binaries can start daemons and run tasks when it is installed alone. Results go to
// standard output. Progress and notes go to standard error, and so does a failure, as one line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/mrjob"
	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/base/buildinfo"
)

// A program builds a command from its arguments.
type program func(args []string) *cobra.Command

var programs = map[string]program{
	"hdfs":   hdfsCommand,
	"hadoop": hadoopCommand,
	"mapred": mapredCommand,
	"mrjob":  mrjobCommand,
	"tusk":   tuskCommand,
}

// Main runs the command whose name the binary was started under, and exits. If that name is not a
// command's, Main runs the command called name.
func Main(name string) {
	RunIfTask()
	if called := filepath.Base(os.Args[0]); programs[called] != nil {
		name = called
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // restore the default handling, so that a second signal kills the process
	os.Exit(execute(ctx, programs[name](os.Args[1:])))
}

// RunIfTask returns at once unless a tasktracker started this process to run a task, or a Java driver started it to
// reach the cluster. It then does that work and exits. Main calls it, and so must any other program that hosts the
// commands.
func RunIfTask() {
	mrjob.RunIfTask()
	serveJVMIfAsked()
}

// execute runs a command, reports its failure and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, buildinfo.Describe()
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	err := root.ExecuteContext(ctx)
	if status, ok := errors.AsType[output.ExitStatus](err); ok {
		return int(status)
	}
	if err == nil {
		return 0
	}
	text := err.Error()
	if before, guesses, ok := strings.Cut(text, "\n\nDid you mean this?\n"); ok {
		text = fmt.Sprintf("%s; did you mean %s?", before, strings.Join(strings.Fields(guesses), " or "))
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), text)
	return 1
}

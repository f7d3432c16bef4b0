// Package mrjob is the mrjob command. Results go to standard output, and
// progress and counters to standard error, in the words that Hadoop uses.
package mrjob

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/examples"
	"github.com/tusk/tusk/internal/mapred/builtin"
)

// A connector finds the cluster, and may start it.
type connector = func(context.Context) (client.Config, error)

// Command returns the root command. It calls connect only once the arguments are
// known to be good.
func Command(connect connector) *cobra.Command {
	root := &cobra.Command{
		Use:   "mrjob",
		Short: "Run MapReduce jobs on a Tusk cluster",
	}
	root.AddCommand(jarCommand(connect), streamingCommand(connect))
	root.AddCommand(listCommand(connect), statusCommand(connect), logsCommand(connect), killCommand(connect), waitCommand(connect))
	return root
}

// RunIfTask must be the first call of every binary. If a tasktracker started
// the process, it runs that attempt with the built-in jobs, and exits.
func RunIfTask() {
	mr.RunIfTask(builtInJobs()...)
	builtin.Declare(examples.Version())
}

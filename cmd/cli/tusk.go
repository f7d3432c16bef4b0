package cli

import (
	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/daemon"
)

func tuskCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "tusk",
		Short: "Run a Tusk cluster, or one daemon of it",
		Long: `Run a Tusk cluster, or one daemon of it.

The local cluster lives in TUSK_HOME (default ~/.local/share/tusk).
Use "hdfs" for its files and "mrjob" for its jobs.`,
	}
	root.AddCommand(demoCommand(), upCommand(), downCommand(), statusCommand(), logsCommand())
	root.AddCommand(uiCommand(), hadoopConfCommand(), linkCommand(), initCommand(), doctorCommand())
	root.AddCommand(operatorCommands()...)
	root.AddCommand(daemon.Commands()...)
	root.SetArgs(args)
	return root
}

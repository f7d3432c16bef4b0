package cli

import "github.com/spf13/cobra"

func tuskCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "tusk",
		Short: "Run a Tusk cluster, or one daemon of it",
		Long: `Run a Tusk cluster, or one daemon of it.

The local cluster lives in TUSK_HOME (default ~/.local/share/tusk).
Use "hdfs" for its files and "mrjob" for its jobs.`,
	}
	root.AddCommand(demoCommand(), upCommand(), downCommand(), statusCommand(), logsCommand(), uiCommand(), hadoopConfCommand(),
		initCommand(), doctorCommand())
	root.AddCommand(operatorCommands()...)
	root.AddCommand(daemonCommands()...)
	root.SetArgs(args)
	return root
}

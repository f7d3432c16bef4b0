package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/localcluster"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobid"
)

func uiCommand() *cobra.Command {
	var cluster func(context.Context) (client.Config, error)
	cmd := &cobra.Command{
		Use:   "ui [JOB | /PATH]",
		Short: "Print a link that signs a browser in to the console",
		Long: `Print a link that signs one browser in to the console, and leads it to the
cluster's page, a job's or a file's. It works once, within five minutes.

That browser can then read logs and configuration, kill jobs, and read files
with your rights.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			page, err := consolePage(args)
			if err != nil {
				return err
			}
			cfg, err := cluster(cmd.Context())
			if err != nil {
				return err
			}
			jobs, err := jobclient.Dial(cfg)
			if err != nil {
				return err
			}
			defer jobs.Close()
			link, err := jobs.ConsoleLink(cmd.Context(), page)
			if err != nil {
				return err
			}
			// The sign-in link is printed rather than opened in a browser, because every account on the machine could read the
			// link among the arguments of the browser's process.
			cmd.PrintErrf("tusk: open this link to sign in as %s; it works once\n", cfg.User)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
			return err
		},
	}
	cluster = clusterFlag(cmd.Flags(), connect)
	return cmd
}

func consolePage(args []string) (string, error) {
	if len(args) == 0 {
		return "/cluster", nil
	}
	if strings.HasPrefix(args[0], "/") {
		return (&url.URL{Path: "/files" + args[0]}).EscapedPath(), nil
	}
	if _, err := jobid.ParseJob(args[0]); err != nil {
		return "", fmt.Errorf(`%w, nor a path that starts with "/"`, err)
	}
	return "/jobs/" + args[0], nil
}

// consoleURL returns the console's address on the active jobtracker, or else on any jobtracker that
// is up. It returns "" if none is up.
func consoleURL(nodes []localcluster.NodeStatus) (address string) {
	for _, n := range nodes {
		if n.Role == clusterdir.Jobtracker && n.Up && (n.Leader || address == "") {
			address = n.HTTP + "/cluster"
		}
	}
	return address
}

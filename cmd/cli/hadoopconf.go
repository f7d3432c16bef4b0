package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/hadoopconf"
	"github.com/tusk/tusk/cmd/internal/javajob"
)

func hadoopConfCommand() *cobra.Command {
	var named *string
	var lifetime time.Duration
	var localJobs bool
	cmd := &cobra.Command{
		Use:   "hadoop-conf DIR",
		Short: "Write the settings that point Hadoop's clients at this cluster",
		Long: `Write core-site.xml and hdfs-site.xml into DIR, for Hadoop, Spark and other
clients of HDFS. Setting HADOOP_CONF_DIR=DIR is then all that they need.

If the workers have Java, DIR also gets what sends Java jobs to them. That needs
a JDK here, and Hadoop's jars from HADOOP_HOME or else from Maven.

With a user's credential, or wherever the cluster does not take this account's
word for a user name, DIR also gets a delegation token. The clients then act as
the token's owner, so keep DIR to yourself.

Run it again before the token expires, and after adding namenodes, changing the
block size or upgrading Tusk.`,
		Example: "  tusk hadoop-conf conf && export HADOOP_CONF_DIR=$PWD/conf",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if lifetime < time.Second {
				return fmt.Errorf("--token-lifetime is %s; give at least 1s", lifetime)
			}
			// HADOOP_CONF_DIR is ignored here, because it may name the very files that are to be
			// replaced.
			cfg, err := connect(cmd.Context(), *named, nil)
			if err != nil {
				return err
			}
			dir := args[0]
			opts := hadoopconf.Options{TokenLifetime: lifetime, AlwaysToken: cmd.Flags().Changed("token-lifetime")}
			written, err := hadoopconf.Write(cmd.Context(), cfg, dir, opts)
			if err != nil {
				return err
			}
			if written.NoTokens != nil {
				cmd.PrintErrf("tusk: the cluster issues no tokens yet: %v\n", written.NoTokens)
			}
			cmd.PrintErrf("tusk: wrote the settings for %s; point HADOOP_CONF_DIR at %s\n", written.Cluster.URI(), dir)
			if token := written.Token; token != nil {
				expiry := time.UnixMilli(token.ExpiresMs).Format("2006-01-02 15:04 MST")
				cmd.PrintErrf("tusk: Hadoop's clients will act as %s until %s, when their token expires\n", token.Owner, expiry)
			}
			why := errors.New("--local-jobs was given")
			if !localJobs {
				why = javajob.EnableScheduler(cmd.Context(), dir, cfg, written.Cluster, cmd.ErrOrStderr())
			}
			if why == nil {
				cmd.PrintErrln("tusk: Java jobs will run on the cluster's workers")
				return nil
			}
			cmd.PrintErrf("tusk: Java jobs will run in the client's own JVM, not on the workers: %v\n", why)
			return errors.Join(cmd.Context().Err(), javajob.DisableScheduler(dir))
		},
	}
	named = namenodesFlag(cmd.Flags())
	cmd.Flags().DurationVar(&lifetime, "token-lifetime", 30*24*time.Hour,
		"how long the token is valid, up to a year; with this flag a token is written even if none is needed")
	cmd.Flags().BoolVar(&localJobs, "local-jobs", false,
		"run Java jobs in the client's own JVM, as Hadoop's local runner does; this needs no JDK and no download")
	return cmd
}

// serveJVMIfAsked serves a Java driver and exits, if the Java class tusk.mapreduce.Connection has started this process.
// The driver knows only the binary's path, so this must work whichever command the binary is.
func serveJVMIfAsked() {
	if len(os.Args) != 2 || os.Args[1] != "serve-jvm" {
		return
	}
	// As with Hadoop's launcher, an interrupt ends the Java driver and leaves its jobs running. This process ignores the
	// interrupt, so that it can release the driver's staging directory when its standard input closes.
	signal.Ignore(os.Interrupt)
	find := func(ctx context.Context) (client.Config, error) { return findCluster(ctx, "", nil) }
	if err := javajob.Serve(context.Background(), os.Stdin, os.Stdout, os.Stderr, find); err != nil {
		fmt.Fprintln(os.Stderr, "tusk:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

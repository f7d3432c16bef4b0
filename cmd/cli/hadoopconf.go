package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

func hadoopConfCommand() *cobra.Command {
	var named *string
	cmd := &cobra.Command{
		Use:   "hadoop-conf DIR",
		Short: "Write the settings that point Hadoop's clients at this cluster",
		Long: `Write core-site.xml and hdfs-site.xml into DIR, for Hadoop, Spark and other
clients of HDFS. Setting HADOOP_CONF_DIR=DIR is then all that they need.

Run it again after adding namenodes or changing the block size.`,
		Example: "  tusk hadoop-conf conf && export HADOOP_CONF_DIR=$PWD/conf",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// HADOOP_CONF_DIR is ignored here, because it may name the very files that are to be
			// replaced.
			cfg, err := connect(cmd.Context(), *named, nil)
			if err != nil {
				return err
			}
			cluster, err := describeCluster(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			if err := cluster.Write(args[0]); err != nil {
				return err
			}
			cmd.PrintErrf("tusk: wrote the settings for %s; point HADOOP_CONF_DIR at %s\n", cluster.URI(), args[0])
			return nil
		},
	}
	named = namenodesFlag(cmd.Flags())
	return cmd
}

func describeCluster(ctx context.Context, cfg client.Config) (c hadoopxml.Cluster, err error) {
	conn, err := failover.Dial(cfg.Namenodes, auth.Secret(cfg.Credential))
	if err != nil {
		return c, err
	}
	defer conn.Close()
	// Only the leader answers Settings. So the Status call that follows goes to the leader too, and
	// returns a current list of namenodes.
	settings, err := fspb.NewNamespaceServiceClient(conn).Settings(ctx, &fspb.SettingsRequest{})
	if err != nil {
		return c, err
	}
	c.BlockSize, c.Replication = settings.BlockSize, int(settings.Replication)
	status, err := fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
	for _, n := range status.GetNamenodes() {
		c.Namenodes = append(c.Namenodes, hadoopxml.Namenode{Addr: n.Addr, HTTP: n.HttpAddr})
	}
	return c, err
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/admin"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/hdfs/config"
	"github.com/tusk/tusk/namenode"
)

// operatorCommands returns the commands that change a cluster's members and users, back it up and
// recover it.
func operatorCommands() []*cobra.Command {
	host := admin.Host{
		ClusterFlag: func(flags *pflag.FlagSet) func(context.Context) (client.Config, error) {
			return clusterFlag(flags, connectExisting)
		},
		Retire: func(ctx context.Context, cfg client.Config, role clusterdir.Role, addr string) (bool, error) {
			cluster, err := localCluster(os.Stderr)
			if err != nil {
				return false, nil // without a TUSK_HOME there is no local cluster
			}
			return cluster.Retire(ctx, cfg.Namenodes, role, addr)
		},
	}
	return append(admin.Commands(host), recoveryCommand(&cobra.Command{
		Use:   "restore FILE",
		Short: "Take the cluster back to a backup",
		Long:  `Take the cluster back to a file that "tusk backup" wrote.`,
		Args:  cobra.ExactArgs(1),
	}), recoveryCommand(&cobra.Command{
		Use:   "recover",
		Short: "Rebuild a cluster that has lost its quorum for good, from one namenode",
		Long: `Rebuild a cluster that has lost its quorum for good, from one namenode.

Of several that are left, use the one that reports the highest term, and then entry.
Given several directories, it does so itself.`,
		Args: cobra.NoArgs,
	}))
}

// recoveryCommand adds the flags and the body that "tusk restore" and "tusk recover" share. The
// command's argument, if it takes one, is a backup file.
func recoveryCommand(cmd *cobra.Command) *cobra.Command {
	var cfg namenode.RescueConfig
	var yes bool
	cmd.Long += `

Stop every namenode first. The command says what may be lost, and changes nothing
without --yes. It leaves a cluster of one namenode, which the others join as empty.
What a directory held before is moved into a subdirectory, never deleted.`
	cmd.Flags().StringArrayVar(&cfg.Dirs, "dir", nil,
		"the namenode's `directory`; a master's is \"namenode\" inside its own (default the local cluster's)")
	cmd.Flags().BoolVar(&yes, "yes", false, "go ahead")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			cfg.Backup = args[0]
		}
		cfg.Approve = func(warning string) error {
			if cmd.PrintErr(warning); !yes {
				return admin.ErrUnconfirmed
			}
			return nil
		}
		if cfg.Dirs == nil {
			return recoverLocal(cmd, cfg)
		}
		return recoverDirs(cmd, cfg)
	}
	return cmd
}

func recoverLocal(cmd *cobra.Command, cfg namenode.RescueConfig) error {
	cluster, err := localCluster(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	err = cluster.WhileDown(cmd.Context(), func(r *clusterdir.Record) error {
		for _, n := range r.Nodes {
			if n.Role == clusterdir.Namenode {
				cfg.Dirs = append(cfg.Dirs, cluster.Home.DataDir(n))
			}
		}
		if cfg.Dirs == nil {
			return fmt.Errorf("there is no local cluster in %s; name a namenode's directory with --dir", cluster.Home)
		}
		secret, err := config.LocalCredential(cluster.Home)
		if cfg.Credential = string(secret); err == nil {
			_, err = namenode.Rescue(cmd.Context(), cfg)
		}
		return err
	})
	if err == nil {
		cmd.PrintErrln(`tusk: done; now run "tusk up", and "hdfs fsck /" to see what is missing`)
	}
	return err
}

func recoverDirs(cmd *cobra.Command, cfg namenode.RescueConfig) error {
	for _, dir := range cfg.Dirs {
		inner := filepath.Join(dir, string(clusterdir.Namenode))
		if _, err := os.Stat(inner); err == nil {
			return fmt.Errorf("%s is a master's directory; its namenode's is %s", dir, inner)
		}
	}
	secret, err := config.Credential(nil)
	if err != nil {
		return err
	}
	if cfg.Credential = string(secret); secret == "" {
		return errors.New("it takes the cluster credential to check that no namenode is running; set TUSK_CREDENTIAL_FILE")
	}
	dir, err := namenode.Rescue(cmd.Context(), cfg)
	if err == nil {
		cmd.PrintErrf("tusk: done; start the namenode of %s, "+
			"then the others with empty directories, and restart the workers\n", dir)
	}
	return err
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/fsshell"
	"github.com/tusk/tusk/cmd/internal/localcluster"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/hdfs/config"
)

// connect returns the configuration of the cluster that a flag, a URI or the environment names. If
// nothing names a cluster, it returns that of the local cluster, which it starts if need be.
func connect(ctx context.Context, named string, conf hadoopxml.Conf) (client.Config, error) {
	cfg, err := namedCluster(named, conf)
	if err == nil && cfg.Namenodes == nil {
		return connectLocal(ctx)
	}
	return cfg, err
}

// connectExisting returns the configuration of the cluster to use, as connect does, but fails
// instead of creating a new local cluster. It serves commands such as "tusk backup", which are
// pointless on an empty cluster.
func connectExisting(ctx context.Context, named string, conf hadoopxml.Conf) (client.Config, error) {
	if cfg, err := namedCluster(named, conf); err == nil && cfg.Namenodes == nil && recordedNamenodes() == nil {
		return cfg, errors.New("no cluster is named, and there is no local one; set TUSK_NAMENODES")
	}
	return connect(ctx, named, conf)
}

// findCluster returns the configuration of the cluster that a flag, a URI or the environment names, or else of the
// local cluster. Unlike connect, it never starts a daemon.
func findCluster(_ context.Context, named string, conf hadoopxml.Conf) (client.Config, error) {
	cfg, err := namedCluster(named, conf)
	if err == nil && cfg.Namenodes == nil {
		return client.LoadConfig()
	}
	return cfg, err
}

// namedCluster returns the configuration of the cluster whose namenodes are given in named (a flag's value or a URI's
// authority) or, if that is empty, in the environment or conf. The result has no namenodes if nothing names a cluster.
func namedCluster(named string, conf hadoopxml.Conf) (client.Config, error) {
	addrs, err := config.Named(conf)
	if named != "" {
		usual := addrs // the default cluster only supplies withPeers with addresses, so config.Named's error is ignored
		if addrs, err = config.Namenodes(named, conf); err == nil {
			addrs = withPeers(addrs, usual, recordedNamenodes())
		}
	}
	if err != nil || addrs == nil {
		return client.Config{}, err
	}
	secret, err := config.Credential(addrs)
	return client.Config{Namenodes: addrs, Credential: string(secret), User: cmp.Or(secret.User(), config.User())}, err
}

// withPeers returns all namenodes of a known cluster if addrs is a single namenode of that cluster.
// So a URI that names one namenode goes on working when that namenode is down.
func withPeers(addrs []string, known ...[]string) []string {
	for _, cluster := range known {
		if len(addrs) == 1 && slices.Contains(cluster, strings.Replace(addrs[0], "localhost:", "127.0.0.1:", 1)) {
			return cluster
		}
	}
	return addrs
}

// recordedNamenodes returns the addresses of the local cluster's namenodes, or nil if there is no
// local cluster.
func recordedNamenodes() []string {
	dir, err := clusterdir.Default()
	if err != nil {
		return nil
	}
	record, err := dir.Load()
	if err != nil {
		return nil
	}
	return record.Addrs(clusterdir.Namenode)
}

func connectLocal(ctx context.Context) (client.Config, error) {
	cluster, err := localCluster(os.Stderr)
	if err != nil {
		return client.Config{}, err
	}
	record, started, err := cluster.Ensure(ctx)
	if err != nil {
		return client.Config{}, fmt.Errorf("start the local cluster: %w", err)
	}
	if started {
		fmt.Fprintf(os.Stderr, "tusk: started the local cluster in %s; stop it with \"tusk down\"\n", cluster.Home)
	}
	// If the settings name a user's credential, present it to the local cluster even if another cluster issued it, so that
	// a user never becomes the superuser by mistake. Otherwise use the local cluster's own credential, even if the
	// settings name another cluster's.
	addrs := record.Addrs(clusterdir.Namenode)
	if named, err := config.Credential(addrs); err != nil || named.User() != "" {
		return client.Config{Namenodes: addrs, Credential: string(named), User: named.User()}, err
	}
	return localConfig(cluster.Home, record)
}

func localCluster(notes io.Writer) (*localcluster.Cluster, error) {
	dir, err := clusterdir.Default()
	return &localcluster.Cluster{Home: dir, Notes: notes}, err
}

// localConfig returns the configuration of the local cluster, with the cluster credential.
func localConfig(dir clusterdir.Dir, record *clusterdir.Record) (client.Config, error) {
	secret, err := config.LocalCredential(dir)
	return client.Config{
		Namenodes: record.Addrs(clusterdir.Namenode), Credential: string(secret), User: config.User(),
	}, err
}

// clusterFlag adds the flag --namenodes, and returns a function that finds the cluster once the
// flags have been parsed.
func clusterFlag(flags *pflag.FlagSet, find fsshell.Connect) func(context.Context) (client.Config, error) {
	named := namenodesFlag(flags)
	return func(ctx context.Context) (client.Config, error) {
		conf, err := hadoopxml.Load()
		if err != nil {
			return client.Config{}, err
		}
		return find(ctx, *named, conf)
	}
}

func namenodesFlag(flags *pflag.FlagSet) *string {
	return flags.String("namenodes", "",
		"use the cluster at these `host:port,...` (default $TUSK_NAMENODES, or the local one)")
}

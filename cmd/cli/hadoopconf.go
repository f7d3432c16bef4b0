package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"time"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/hadoop/webhdfs"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

func hadoopConfCommand() *cobra.Command {
	var named *string
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:   "hadoop-conf DIR",
		Short: "Write the settings that point Hadoop's clients at this cluster",
		Long: `Write core-site.xml and hdfs-site.xml into DIR, for Hadoop, Spark and other
clients of HDFS. Setting HADOOP_CONF_DIR=DIR is then all that they need.

With a user's credential, or wherever the cluster does not take this account's
word for a user name, DIR also gets a delegation token. The clients then act as
the token's owner, so keep DIR to yourself.

Run it again before the token expires, and after adding namenodes or changing
the block size.`,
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
			secret, dir := auth.Secret(cfg.Credential), args[0]
			conn, err := failover.Dial(cfg.Namenodes, secret)
			if err != nil {
				return err
			}
			defer conn.Close()
			ctx := rpc.WithUser(cmd.Context(), cfg.User)
			cluster, err := describeCluster(ctx, conn)
			if err != nil {
				return err
			}
			var token *fspb.DelegationToken
			if secret.User() != "" || cmd.Flags().Changed("token-lifetime") || !believesStatedNames(ctx, cluster) {
				token, err = writeWithToken(ctx, fspb.NewTokenServiceClient(conn), dir, cluster, lifetime)
			}
			if errors.Is(err, errcode.Unsupported) {
				cmd.PrintErrf("tusk: the cluster issues no tokens yet: %v\n", err)
				err = nil
			}
			if err == nil && token == nil {
				if err = cluster.Write(dir); err == nil {
					err = delegation.RemoveFromClientDir(dir)
				}
			}
			if err != nil {
				return err
			}
			cmd.PrintErrf("tusk: wrote the settings for %s; point HADOOP_CONF_DIR at %s\n", cluster.URI(), dir)
			if token != nil {
				expiry := time.UnixMilli(token.ExpiresMs).Format("2006-01-02 15:04 MST")
				cmd.PrintErrf("tusk: Hadoop's clients will act as %s until %s, when their token expires\n", token.Owner, expiry)
			}
			return nil
		},
	}
	named = namenodesFlag(cmd.Flags())
	cmd.Flags().DurationVar(&lifetime, "token-lifetime", 30*24*time.Hour,
		"how long the token is valid, up to a year; with this flag a token is written even if none is needed")
	return cmd
}

// writeWithToken gets a delegation token for the caller, and writes a directory with which Hadoop's clients present it.
func writeWithToken(
	ctx context.Context, tokens fspb.TokenServiceClient, dir string, cluster hadoopxml.Cluster, lifetime time.Duration,
) (*fspb.DelegationToken, error) {
	issued, err := tokens.IssueToken(ctx, &fspb.IssueTokenRequest{LifetimeMs: lifetime.Milliseconds()})
	if err != nil {
		return nil, err
	}
	token := delegation.Token{Identifier: issued.Identifier, Password: issued.Password}
	if err := delegation.WriteClientDir(ctx, dir, cluster, token); err != nil {
		// Nobody has the token, so a failure to cancel it does no harm.
		_, _ = tokens.CancelToken(ctx, &fspb.CancelTokenRequest{Owner: issued.Token.GetOwner(), Id: issued.Token.GetId()})
		return nil, err
	}
	return issued.Token, nil
}

// believesStatedNames reports whether the cluster lets this account, from this machine, state a user name in Hadoop's
// protocols. It asks the first namenode that answers for the home directory of a made-up user, which sends no secret.
func believesStatedNames(ctx context.Context, cluster hadoopxml.Cluster) bool {
	const user, timeout, maxAnswer = "hadoop-conf-probe", 3 * time.Second, 4096
	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: timeout} // with no proxy
	for _, n := range cluster.Namenodes {
		url := "http://" + n.HTTP + webhdfs.Prefix + "/?op=GETHOMEDIRECTORY&user.name=" + user
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			continue
		}
		resp, err := web.Do(req)
		if err != nil {
			continue
		}
		var home struct{ Path string }
		err = json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&home)
		if _ = resp.Body.Close(); err == nil {
			return path.Base(home.Path) == user
		}
	}
	return false
}

func describeCluster(ctx context.Context, conn *failover.Conn) (c hadoopxml.Cluster, err error) {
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

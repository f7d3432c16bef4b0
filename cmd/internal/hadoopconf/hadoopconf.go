// Package hadoopconf writes the directory of settings with which Hadoop's clients reach a cluster as a given user. The
// directory gets a delegation token if the cluster would not otherwise take the clients for that user.
package hadoopconf

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/hadoop/webhdfs"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// cancelTimeout limits the call that cancels a delegation token. Giving up is harmless, since the token expires anyway.
const cancelTimeout = 5 * time.Second

// Options say what Write puts in the directory of Hadoop client settings.
type Options struct {
	TokenLifetime time.Duration
	// AlwaysToken asks for a delegation token even if the cluster would accept the user's name without one.
	AlwaysToken bool
	// Extra holds a user's own Hadoop settings, to be written along with the cluster's.
	Extra hadoopxml.Conf
}

// Written describes the directory of Hadoop client settings that Write has written.
type Written struct {
	Cluster hadoopxml.Cluster
	// Token describes the directory's delegation token, if it has one.
	Token *fspb.DelegationToken
	// NoTokens, if set, says why the directory lacks a delegation token that it needs: the cluster issues none until its
	// upgrade is complete.
	NoTokens error
}

// Describe returns what Hadoop's clients need to know of a cluster.
func Describe(ctx context.Context, cfg client.Config) (hadoopxml.Cluster, error) {
	conn, err := failover.Dial(cfg.Namenodes, auth.Secret(cfg.Credential))
	if err != nil {
		return hadoopxml.Cluster{}, err
	}
	defer conn.Close()
	return describe(rpc.WithUser(ctx, cfg.User), conn)
}

// Write writes core-site.xml, hdfs-site.xml and, if need be, a token to dir.
func Write(ctx context.Context, cfg client.Config, dir string, opts Options) (w Written, _ error) {
	secret := auth.Secret(cfg.Credential)
	conn, err := failover.Dial(cfg.Namenodes, secret)
	if err != nil {
		return w, err
	}
	defer conn.Close()
	ctx = rpc.WithUser(ctx, cfg.User)
	if w.Cluster, err = describe(ctx, conn); err != nil {
		return w, err
	}
	w.Cluster.Extra = opts.Extra
	if secret.User() != "" || opts.AlwaysToken || !believesStatedNames(ctx, w.Cluster) {
		request := &fspb.IssueTokenRequest{LifetimeMs: opts.TokenLifetime.Milliseconds()}
		issued, err := fspb.NewTokenServiceClient(conn).IssueToken(ctx, request)
		if err == nil {
			w.Token = issued.GetToken()
			token := delegation.Token{Identifier: issued.GetIdentifier(), Password: issued.GetPassword()}
			if err = delegation.WriteClientDir(ctx, dir, w.Cluster, token); err != nil {
				w.CancelToken(ctx, cfg)
			}
		}
		if !errors.Is(err, errcode.Unsupported) {
			return w, err
		}
		w.NoTokens = err
	}
	if err := w.Cluster.Write(dir); err != nil {
		return w, err
	}
	return w, delegation.RemoveFromClientDir(dir)
}

// CancelToken cancels the token that was written, if any, even after ctx has ended. It is for a token that nobody holds
// any longer, so a failure does no harm.
func (w Written) CancelToken(ctx context.Context, cfg client.Config) {
	if w.Token == nil {
		return
	}
	conn, err := failover.Dial(cfg.Namenodes, auth.Secret(cfg.Credential))
	if err != nil {
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(rpc.WithUser(ctx, cfg.User)), cancelTimeout)
	defer cancel()
	request := &fspb.CancelTokenRequest{Owner: w.Token.GetOwner(), Id: w.Token.GetId()}
	_, _ = fspb.NewTokenServiceClient(conn).CancelToken(ctx, request)
}

// believesStatedNames reports whether the cluster accepts Hadoop's simple authentication, in which a client just states
// its user name, from this account on this machine. To find out without sending a secret, it requests a made-up user's
// home directory from the first namenode that answers.
func believesStatedNames(ctx context.Context, cluster hadoopxml.Cluster) bool {
	const user, timeout, maxAnswer = "hadoop-conf-probe", 3 * time.Second, 4096
	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: timeout} // bypasses any HTTP proxy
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

func describe(ctx context.Context, conn *failover.Conn) (c hadoopxml.Cluster, err error) {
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

package raftnode

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	foundingTerm = 1
	// These are how long a founder listens for a cluster that exists. Beyond loopback
	// that takes a name's lookup and a handshake too.
	surveyTimeout       = 250 * time.Millisecond
	remoteSurveyTimeout = 3 * time.Second
)

// firstEntries returns the log of an empty namenode: nothing if it is to join,
// and a whole cluster of one if it is to found it.
func firstEntries(ctx context.Context, cfg Config, raftID string) ([]*raft.Log, error) {
	var others []string
	for _, addr := range cfg.Addrs {
		if addr != cfg.Self.Addr {
			others = append(others, addr)
		}
	}
	if !cfg.Bootstrap {
		if len(others) == 0 {
			return nil, errcode.Invalid.Errorf("%s is empty; name the namenodes of a cluster to join, or bootstrap a new one", cfg.Dir)
		}
		return nil, nil
	}
	if err := checkAlone(ctx, cfg.Secret, others); err != nil {
		return nil, err
	}

	founder := proto.CloneOf(cfg.Self)
	founder.RaftId = raftID
	genesis, err := encodeCommand(&fsmpb.Command{Term: foundingTerm, NowMs: time.Now().UnixMilli(), Op: &fsmpb.Command_Genesis{Genesis: &fsmpb.Genesis{
		ClusterId:    "tusk-" + rand.Text(),
		Superuser:    cfg.Superuser,
		BlockEpoch:   fsm.RandomBlockEpoch(),
		Founder:      founder,
		FeatureLevel: uint32(cfg.KnownLevel),
	}}})
	return []*raft.Log{
		{Index: 1, Term: foundingTerm, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(soleMember(raftID))},
		{Index: 2, Term: foundingTerm, Type: raft.LogCommand, Data: genesis},
	}, err
}

// survey returns the ID of the cluster that each of addrs answers for, if any.
func survey(ctx context.Context, secret auth.Secret, addrs []string) ([]string, error) {
	clusters := make([]string, len(addrs))
	var asks errgroup.Group
	for i, addr := range addrs {
		asks.Go(func() error {
			conn, err := rpc.Dial(addr, secret)
			if err != nil {
				return err
			}
			status, _ := fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
			clusters[i] = status.GetClusterId()
			return conn.Close()
		})
	}
	return clusters, asks.Wait()
}

// checkAlone fails if one of addrs belongs to a cluster. A bootstrap flag that was
// left in a service file must not turn a wiped member into a rival cluster.
func checkAlone(ctx context.Context, secret auth.Secret, addrs []string) error {
	timeout := surveyTimeout
	if slices.ContainsFunc(addrs, func(addr string) bool { return !auth.IsLoopback(addr) }) {
		timeout = remoteSurveyTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	clusters, err := survey(ctx, secret, addrs)
	if i := slices.IndexFunc(clusters, func(id string) bool { return id != "" }); i >= 0 {
		return errcode.Exists.Errorf("the namenode at %s belongs to a cluster already; start without bootstrapping to join it", addrs[i])
	}
	return err
}

func soleMember(raftID string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(raftID), Address: raft.ServerAddress(raftID)}}}
}

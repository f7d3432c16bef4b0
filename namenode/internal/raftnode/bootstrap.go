package raftnode

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/datadir"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/raftstore"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	bootstrapTerm = 1
	// How long a bootstrapping namenode waits for an existing cluster to answer. An address beyond
	// loopback gets longer, to allow for a DNS lookup and a handshake.
	clusterProbeTimeout       = 250 * time.Millisecond
	remoteClusterProbeTimeout = 3 * time.Second
)

// firstEntries returns the initial log for an empty directory. The log is empty if the namenode
// will join a cluster. If the namenode bootstraps, the log holds a one-member configuration and the
// Genesis command.
func firstEntries(ctx context.Context, cfg Config, raftID string) ([]*raft.Log, error) {
	var others []string
	for _, addr := range cfg.Addrs {
		if addr != cfg.Self.Addr {
			others = append(others, addr)
		}
	}
	if !cfg.Bootstrap {
		if len(others) == 0 {
			return nil, errcode.Invalid.Errorf("%s is empty; name the namenodes of a cluster to join, or bootstrap a new one",
				cfg.Dir)
		}
		return nil, nil
	}
	if err := checkNoCluster(ctx, cfg.Secret, others); err != nil {
		return nil, err
	}

	founder := proto.CloneOf(cfg.Self)
	founder.RaftId = raftID
	op := &fsmpb.Command_Genesis{Genesis: &fsmpb.Genesis{
		ClusterId:    "tusk-" + rand.Text(),
		Superuser:    cfg.Superuser,
		BlockEpoch:   fsm.RandomBlockEpoch(),
		Founder:      founder,
		FeatureLevel: uint32(cfg.KnownLevel),
	}}
	genesis, err := encodeCommand(&fsmpb.Command{Term: bootstrapTerm, NowMs: time.Now().UnixMilli(), Op: op})
	return []*raft.Log{
		{Index: 1, Term: bootstrapTerm, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(soleMember(raftID))},
		{Index: 2, Term: bootstrapTerm, Type: raft.LogCommand, Data: genesis},
	}, err
}

// ClusterIDsAt asks the namenode at each of addrs for its cluster's ID. The result has "" for an
// address that does not answer before ctx ends.
func ClusterIDsAt(ctx context.Context, secret auth.Secret, addrs []string) ([]string, error) {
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

// checkNoCluster fails if a namenode at one of addrs belongs to a cluster. A bootstrap flag that
// was left in a service file must not turn a member whose directory was wiped into a second
// cluster.
func checkNoCluster(ctx context.Context, secret auth.Secret, addrs []string) error {
	timeout := clusterProbeTimeout
	if slices.ContainsFunc(addrs, func(addr string) bool { return !auth.IsLoopback(addr) }) {
		timeout = remoteClusterProbeTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	clusters, err := ClusterIDsAt(ctx, secret, addrs)
	if i := slices.IndexFunc(clusters, func(id string) bool { return id != "" }); i >= 0 {
		return errcode.Exists.Errorf("the namenode at %s belongs to a cluster already; "+
			"start without bootstrapping to join it", addrs[i])
	}
	return err
}

func soleMember(raftID string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(raftID), Address: raft.ServerAddress(raftID)}}}
}

// BootstrapFrom makes an empty directory that of a restored cluster's only namenode. It stores state
// as a snapshot, with an empty log after it. The namenode builds its state file from that snapshot
// when it first starts, and sends the snapshot to the namenodes that join.
func BootstrapFrom(state *fsm.Machine, dir datadir.Dir, id datadir.Identity) error {
	snapshots, err := raftstore.OpenSnapshots(string(dir), hclog.NewNullLogger())
	if err != nil {
		return err
	}
	_, addrCodec := raft.NewInmemTransport("")
	index := state.RestoreEpoch()
	sink, err := snapshots.Create(raft.SnapshotVersionMax, index, bootstrapTerm, soleMember(id.RaftID), index, addrCodec)
	if err != nil {
		return err
	}
	if err := state.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	logPath := dir.Path(datadir.LogFile)
	return errors.Join(sink.Close(), dir.WriteIdentity(id), raftstore.Create(logPath, bootstrapTerm, nil))
}

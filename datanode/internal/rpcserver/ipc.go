package rpcserver

import (
	"context"
	"log/slog"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/ipc"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// This file serves getReplicaVisibleLength, the only Hadoop IPC call that clients make on a datanode. The
// reader of a file that is being written uses it to learn how much of the last block is readable.

const protocol = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol"

// NewIPCServer returns the Hadoop IPC server of a store. Its callers authenticate with a block token.
func NewIPCServer(s *replicastore.Store, gate compat.Gate, log *slog.Logger) *ipc.Server {
	getVisibleLength := func(ctx context.Context, req *hadooppb.BlockRequest) (*hadooppb.NumberReply, error) {
		if err := s.Identity().CheckTarget(req.Block.GetPool(), ""); err != nil {
			return nil, compat.IO.Errorf("%v", err)
		}
		if err := checkTokenBlock(gate.Secret, s.Identity().ClusterID, ipc.BlockToken(ctx), req.Block.GetId()); err != nil {
			return nil, err
		}
		length, err := visibleLength(s.Describe(req.Block.GetId()), req.Block)
		return &hadooppb.NumberReply{Value: &length}, err
	}
	return &ipc.Server{
		Protocol: protocol, Gate: gate, Log: log,
		Methods: map[string]ipc.Method{"getReplicaVisibleLength": ipc.Handle(getVisibleLength)},
		BlockTokenPassword: func(claims []byte) []byte {
			return gate.Secret.BlockTokenPassword(s.Identity().ClusterID, claims)
		},
	}
}

// checkTokenBlock fails if the caller has presented a token for another block. An expired token will do, since
// its holder learns only the length of a block that it was allowed to use.
func checkTokenBlock(secret auth.Secret, clusterID string, token *fspb.BlockToken, block uint64) error {
	if token == nil {
		return nil // the IPC server admits a caller without a block token only if it may act as any user
	}
	if claims, err := secret.OpenToken(clusterID, token); err != nil || claims.Block != block {
		return compat.AccessControl.Errorf("the caller's token is not for block %d", block)
	}
	return nil
}

// visibleLength returns the readable length of replica r. It fails rather than return less than the length
// that the namenode gave the reader in known, because Hadoop's readers accept the first answer. They also
// take ReplicaNotFound from all nodes to mean zero, so that exception is used only when zero may be right.
func visibleLength(r *fspb.Replica, known *hadooppb.Block) (int64, error) {
	switch {
	case r == nil && known.GetLength() == 0:
		return 0, compat.ReplicaNotFound.Errorf("Replica not found for block %d", known.GetId())
	case r.GetBlock().GetStamp() < known.GetStamp() || uint64(r.GetVisibleLength()) < known.GetLength():
		return 0, compat.IO.Errorf("this datanode lacks the %d bytes of block %d at stamp %d",
			known.GetLength(), known.GetId(), known.GetStamp())
	}
	return r.GetVisibleLength(), nil
}

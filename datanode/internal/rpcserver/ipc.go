package rpcserver

import (
	"context"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/ipc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// This file serves the one call of Hadoop IPC that clients make on a datanode: a
// reader of a file that is being written asks how much of its last block it may
// read. A length is no secret, so the call needs no block token.

// Protocol is Hadoop's name for what Methods serve.
const Protocol = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol"

// Methods returns the calls on a store, by Hadoop's names.
func Methods(s *replicastore.Store) map[string]ipc.Method {
	return map[string]ipc.Method{
		"getReplicaVisibleLength": ipc.Handle(func(_ context.Context, req *hadooppb.BlockRequest) (*hadooppb.NumberReply, error) {
			if err := s.Identity().Meant(req.Block.GetPool(), ""); err != nil {
				return nil, compat.IO.Errorf("%v", err)
			}
			length, err := visibleLength(s.Describe(req.Block.GetId()), req.Block)
			return &hadooppb.NumberReply{Value: &length}, err
		}),
	}
}

// visibleLength never answers with less than the namenode told the reader of.
// Readers take the first answer, and read "not found" from all nodes as zero.
func visibleLength(r *fspb.Replica, known *hadooppb.Block) (int64, error) {
	switch {
	case r == nil && known.GetLength() == 0:
		return 0, compat.ReplicaNotFound.Errorf("Replica not found for block %d", known.GetId())
	case r.GetBlock().GetStamp() < known.GetStamp() || uint64(r.GetVisibleLength()) < known.GetLength():
		return 0, compat.IO.Errorf("this datanode lacks the %d bytes of block %d at stamp %d", known.GetLength(), known.GetId(), known.GetStamp())
	}
	return r.GetVisibleLength(), nil
}

// Package datanodeclient makes the leader's gRPC calls to datanodes, for the block manager and the
// lease manager. Every call has a timeout, and names the cluster and the storage ID that it is meant
// for, so that another datanode at the same address rejects it.
package datanodeclient

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// Timeouts for each kind of call. A call to a datanode that is down or frozen fails sooner, when its
// connection does.
const (
	// ReaderTimeout is for a lookup that a client is waiting for.
	ReaderTimeout = 3 * time.Second
	// QuickTimeout is for a call that reads or writes little.
	QuickTimeout = 10 * time.Second
	// SyncTimeout is for a call that syncs a replica to disk.
	SyncTimeout = time.Minute
	// BulkTimeout is for a call that reads, writes or deletes whole blocks, perhaps under a rate
	// limit. It can be long because a datanode ends a read itself as soon as its disk stops making
	// progress.
	BulkTimeout = time.Hour
)

// A Client calls the datanodes of one cluster. It is safe for concurrent use.
type Client struct {
	Pool      *rpc.Pool
	ClusterID string
}

// A CallFunc makes one call to a datanode. It must put target, the cluster ID and storage ID that the call is meant
// for, in its request.
type CallFunc func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error

// Call runs fn against a datanode, and names the datanode in any error.
func (c Client) Call(ctx context.Context, n placement.Node, timeout time.Duration, fn CallFunc) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := c.Pool.Get(n.Info.Addr)
	if err == nil {
		target := &fspb.Target{ClusterId: c.ClusterID, StorageId: n.Info.StorageId}
		err = fn(ctx, fspb.NewDatanodeServiceClient(conn), target)
	}
	if err != nil {
		return fmt.Errorf("datanode %s at %s: %w", n.Info.Name, n.Info.Addr, err)
	}
	return nil
}

// AskAll calls ask for all nodes concurrently, and returns the replies in the order of nodes.
func AskAll(nodes []placement.Node, ask func(placement.Node) placement.ReplicaReply) []placement.ReplicaReply {
	replies := make([]placement.ReplicaReply, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() { replies[i] = ask(n) })
	}
	asking.Wait()
	return replies
}

// ListErrors formats the errors in replies as a list on one line, for use in an error message.
func ListErrors(replies []placement.ReplicaReply) string {
	var list []string
	for _, reply := range replies {
		if reply.Err != nil {
			list = append(list, reply.Err.Error())
		}
	}
	return "[" + strings.Join(list, "; ") + "]"
}

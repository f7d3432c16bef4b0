package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// datanodeRetryTimeout is how long a read or write keeps retrying after all its datanodes have failed, in
	// case they come back or are replaced.
	datanodeRetryTimeout = 5 * time.Second
	// deadNodeExpiry is how long a datanode that failed stays in a deadNodes list.
	deadNodeExpiry = 30 * time.Second
	// cleanupTimeout limits a best-effort call, whose failure does not change the caller's result.
	cleanupTimeout = 3 * time.Second
)

// onReplica calls use with each datanode that holds b, until a call succeeds. If all fail, it fetches fresh
// locations and a fresh block token from the namenode, and tries again.
func (m *blockMap) onReplica(
	ctx context.Context, b *fspb.LocatedBlock, use func(*fspb.LocatedBlock, *fspb.Datanode) error,
) error {
	id, stale := b.GetBlock().GetId(), false
	return retryWhile(ctx, errcode.NoDatanodes, datanodeRetryTimeout, func() error {
		for {
			if stale {
				fresh, err := m.fetch(ctx, b.GetOffset())
				if err != nil {
					return err
				}
				if b = fresh; b.GetBlock().GetId() != id {
					return errTruncated
				}
			}
			err := m.client.tryReplicas(ctx, b, use)
			if err == nil || ctx.Err() != nil || stale {
				return err
			}
			stale = true // fetch fresh locations and retry: never fail on cached locations alone
		}
	})
}

func (c *Client) tryReplicas(
	ctx context.Context, b *fspb.LocatedBlock, use func(*fspb.LocatedBlock, *fspb.Datanode) error,
) error {
	var failures []*datatransfer.NodeError
	// Try the replicas marked corrupt last: their corruption may lie outside the range being read.
	for _, node := range append(c.deadNodes.sortLast(b.GetNodes()), b.GetCorruptNodes()...) {
		err := use(b, node)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c.recordFailure(ctx, b, node, err)
		failures = append(failures, nodeError(node, err))
	}
	return unreadableError(b, failures)
}

// recordFailure adds node to the client's dead nodes. If the node's replica of b was corrupt or missing, it
// also tells the namenode. A refused block token is not the node's fault.
func (c *Client) recordFailure(ctx context.Context, b *fspb.LocatedBlock, node *fspb.Datanode, err error) {
	if errors.Is(err, errcode.Unauthenticated) {
		return
	}
	c.deadNodes.add(node)
	if kind := errcode.KindOf(err); kind == errcode.Corrupt || kind == errcode.NotFound {
		ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
		defer cancel()
		// If the report is lost, the datanode's block scanner finds the corruption later.
		report := &fspb.ReportBadReplicaRequest{Block: b.GetBlock(), StorageId: node.GetStorageId()}
		_, _ = c.namespace.ReportBadReplica(ctx, report)
	}
}

func unreadableError(b *fspb.LocatedBlock, failures []*datatransfer.NodeError) error {
	block := fmt.Sprintf("block blk_%d at offset %d", b.GetBlock().GetId(), b.GetOffset())
	if len(failures) == 0 {
		return errcode.NoDatanodes.Errorf(
			"no datanode has %s; start any that are down, or restore the file from another copy", block)
	}
	notCorrupt := func(e *datatransfer.NodeError) bool { return errcode.KindOf(e.Err) != errcode.Corrupt }
	if slices.ContainsFunc(failures, notCorrupt) {
		return errcode.NoDatanodes.Errorf("no datanode could serve %s (%s); %s",
			block, describeFailures(failures), restartAdvice)
	}
	return errcode.Corrupt.Errorf("every replica of %s is corrupt (%s); restore the file from another copy",
		block, describeFailures(failures))
}

const restartAdvice = `start those datanodes ("tusk up" on a local cluster), ` +
	`and check that this machine can reach their addresses`

func nodeError(node *fspb.Datanode, err error) *datatransfer.NodeError {
	if named, ok := errors.AsType[*datatransfer.NodeError](err); ok {
		return named
	}
	return &datatransfer.NodeError{Node: node, Err: err}
}

func describeFailures(failures []*datatransfer.NodeError) string {
	parts := make([]string, len(failures))
	for i, f := range failures {
		parts[i] = f.Error()
	}
	return strings.Join(parts, "; ")
}

// deadNodes lists the datanodes that recently failed a Client's reads, or one Writer's writes, like the
// deadNodes of Hadoop's DFSInputStream. They are tried only after the others.
type deadNodes struct {
	mu    sync.Mutex
	until map[string]time.Time // when each datanode leaves the list, by storage ID
}

func (s *deadNodes) add(node *fspb.Datanode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until == nil {
		s.until = map[string]time.Time{}
	}
	s.until[node.GetStorageId()] = time.Now().Add(deadNodeExpiry)
}

// ids returns the storage IDs of the nodes that have not expired from the list.
func (s *deadNodes) ids() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.until, func(_ string, until time.Time) bool { return time.Now().After(until) })
	return slices.Collect(maps.Keys(s.until))
}

// sortLast returns a copy of nodes in which the datanodes that failed recently are moved to the end.
func (s *deadNodes) sortLast(nodes []*fspb.Datanode) []*fspb.Datanode {
	ids := s.ids()
	var healthy, dead []*fspb.Datanode
	for _, n := range nodes {
		if slices.Contains(ids, n.GetStorageId()) {
			dead = append(dead, n)
		} else {
			healthy = append(healthy, n)
		}
	}
	return append(healthy, dead...)
}

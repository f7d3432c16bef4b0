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
	// datanodePatience is how long a read or write waits for datanodes to come
	// back, or to be replaced, once it has tried them all.
	datanodePatience = 5 * time.Second
	// suspicion is how long a datanode that failed is tried after the others.
	suspicion = 30 * time.Second
	// courtesyTimeout bounds a call whose failure changes nothing for the caller.
	courtesyTimeout = 3 * time.Second
)

// onReplica calls use with one holder of b after another until it succeeds. When
// all have failed, it asks the namenode again, which also renews the token.
func (m *blockMap) onReplica(ctx context.Context, b *fspb.LocatedBlock, use func(*fspb.LocatedBlock, *fspb.Datanode) error) error {
	id, stale := b.GetBlock().GetId(), false
	return persist(ctx, errcode.NoDatanodes, datanodePatience, func() error {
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
			err := m.client.tryHolders(ctx, b, use)
			if err == nil || ctx.Err() != nil || stale {
				return err
			}
			stale = true // no verdict rests on locations that may be old
		}
	})
}

func (c *Client) tryHolders(ctx context.Context, b *fspb.LocatedBlock, use func(*fspb.LocatedBlock, *fspb.Datanode) error) error {
	var failures []*datatransfer.NodeError
	// A damaged replica is a last resort: its damage may lie elsewhere.
	for _, node := range append(c.suspects.last(b.GetNodes()), b.GetCorruptNodes()...) {
		err := use(b, node)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c.blame(ctx, b, node, err)
		failures = append(failures, nodeError(node, err))
	}
	return unreadable(b, failures)
}

// blame notes that node failed to serve b.
func (c *Client) blame(ctx context.Context, b *fspb.LocatedBlock, node *fspb.Datanode, err error) {
	c.suspects.add(node)
	if kind := errcode.KindOf(err); kind == errcode.Corrupt || kind == errcode.NotFound {
		ctx, cancel := context.WithTimeout(ctx, courtesyTimeout)
		defer cancel()
		// If the report is lost, the scrubber finds the damage.
		_, _ = c.namespace.ReportBadReplica(ctx, &fspb.ReportBadReplicaRequest{Block: b.GetBlock(), StorageId: node.GetStorageId()})
	}
}

func unreadable(b *fspb.LocatedBlock, failures []*datatransfer.NodeError) error {
	block := fmt.Sprintf("block blk_%d at offset %d", b.GetBlock().GetId(), b.GetOffset())
	if len(failures) == 0 {
		return errcode.NoDatanodes.Errorf("no datanode has %s; start any that are down, or restore the file from another copy", block)
	}
	if slices.ContainsFunc(failures, func(e *datatransfer.NodeError) bool { return errcode.KindOf(e.Err) != errcode.Corrupt }) {
		return errcode.NoDatanodes.Errorf("no datanode could serve %s (%s); %s", block, describe(failures), restartAdvice)
	}
	return errcode.Corrupt.Errorf("every replica of %s is corrupt (%s); restore the file from another copy", block, describe(failures))
}

const restartAdvice = `start those datanodes ("tusk up" on a local cluster), and check that this machine can reach their addresses`

func nodeError(node *fspb.Datanode, err error) *datatransfer.NodeError {
	if named, ok := errors.AsType[*datatransfer.NodeError](err); ok {
		return named
	}
	return &datatransfer.NodeError{Node: node, Err: err}
}

func describe(failures []*datatransfer.NodeError) string {
	parts := make([]string, len(failures))
	for i, f := range failures {
		parts[i] = f.Error()
	}
	return strings.Join(parts, "; ")
}

// suspects are the datanodes that have lately failed one Client's reads, or one Writer.
type suspects struct {
	mu    sync.Mutex
	until map[string]time.Time // by storage ID
}

func (s *suspects) add(node *fspb.Datanode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until == nil {
		s.until = map[string]time.Time{}
	}
	s.until[node.GetStorageId()] = time.Now().Add(suspicion)
}

// ids returns the suspects' storage IDs.
func (s *suspects) ids() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.until, func(_ string, until time.Time) bool { return time.Now().After(until) })
	return slices.Collect(maps.Keys(s.until))
}

// last returns a copy of nodes with the suspects moved to the end.
func (s *suspects) last(nodes []*fspb.Datanode) []*fspb.Datanode {
	ids := s.ids()
	var trusted, suspected []*fspb.Datanode
	for _, n := range nodes {
		if slices.Contains(ids, n.GetStorageId()) {
			suspected = append(suspected, n)
		} else {
			trusted = append(trusted, n)
		}
	}
	return append(trusted, suspected...)
}

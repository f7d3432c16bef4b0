package blockmanager

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// scanPause is the pause after a scan of the state, as a multiple of the scan's duration. Steady deletion thus costs
// at most a tenth of a core.
const scanPause = 9

// A stateScanner holds tombstones back until the whole state has been checked since they were made.
//
// When a disk loses a write, a page of the state holds old rows with valid checksums, and a command that reads them
// may bury blocks that a file still needs. Only the digest of all rows shows such a page, and goes on showing it
// after the page has been rewritten.
type stateScanner struct {
	mu       sync.Mutex // held for a scan, so that agents share one
	verified uint64     // the log index as of which the state was found valid
	earliest time.Time  // for the next scan
}

// verify returns an index, of at least the given one, as of which the state has been found valid. An urgent call
// does not wait for the pause between scans.
func (sc *stateScanner) verify(ctx context.Context, m *fsm.Machine, index uint64, urgent bool) (uint64, error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for index > sc.verified {
		if pause := time.Until(sc.earliest); pause > 0 && !urgent {
			sc.mu.Unlock()
			err := backoff.Sleep(ctx, pause)
			sc.mu.Lock()
			if err != nil {
				return 0, err
			}
			continue
		}
		start, applied := time.Now(), max(index, m.Applied())
		if err := m.Verify(ctx); err != nil {
			return 0, err
		}
		sc.verified, sc.earliest = applied, time.Now().Add(scanPause*time.Since(start))
	}
	return sc.verified, nil
}

// deliverTombstones sends the datanode the tombstones that it had when the call began. Any that are made meanwhile
// raise tombstonesDue again.
func (a *agent) deliverTombstones(ctx context.Context) error {
	var verified uint64
	for after := uint64(0); ; {
		var n placement.Node
		var applied uint64
		stones, err := fsm.Read(a.State, func(v *fsm.View) []*fspb.Tombstone {
			n, applied = a.locate(v), v.Applied()
			return v.Tombstones(a.node, after)
		})
		if err != nil || len(stones) == 0 || !n.Live() {
			return err
		}
		if verified == 0 {
			full := !n.Takes(a.BlockSize) // so writers may be waiting for the space
			if verified, err = a.scanner.verify(ctx, a.State, applied, full); err != nil {
				return err
			}
		}
		after = stones[len(stones)-1].BlockId
		stones = slices.DeleteFunc(stones, func(t *fspb.Tombstone) bool { return t.Index > verified })
		if err := a.deleteReplicas(ctx, n, stones); err != nil {
			return err
		}
	}
}

func (a *agent) deleteReplicas(ctx context.Context, n placement.Node, stones []*fspb.Tombstone) error {
	if len(stones) == 0 {
		return nil
	}
	err := a.call(ctx, n, slowCall, func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		_, err := dn.DeleteReplicas(ctx, &fspb.DeleteReplicasRequest{Target: target, Tombstones: stones})
		return err
	})
	if err != nil {
		return err
	}
	ack := &fsmpb.AckTombstones{Node: a.node, Tombstones: stones}
	_, err = a.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_AckTombstones{AckTombstones: ack}})
	return err
}

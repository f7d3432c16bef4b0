package blockmanager

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/namenode/internal/datanodeclient"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// scanPause is the pause after a scan of the namenode's state for corruption, as a multiple of the scan's duration.
// Deleting replicas needs such a scan (see stateScanner), so steady deletion costs at most a tenth of a core.
const scanPause = 9

// A stateScanner delays each tombstone (an order to delete a replica) until the namenode's whole
// state has been checked for corruption since the tombstone was made.
//
// When a disk loses a write, a page of the state holds old rows with valid checksums, and a command
// that reads those rows may make tombstones for blocks that a file still needs. Only the digest of
// all rows reveals such a page, and it goes on doing so after the page has been rewritten.
type stateScanner struct {
	mu       sync.Mutex // held during a scan, so that the datanode workers share one scan
	verified uint64     // the log index as of which the state was found valid
	earliest time.Time  // the earliest start of the next scan that is not urgent
}

// verify scans the namenode's state for corruption if necessary, and returns a log index, no lower than index, as
// of which the state has been found valid. An urgent call does not wait for the pause between scans.
func (sc *stateScanner) verify(ctx context.Context, state *fsm.Machine, index uint64, urgent bool) (uint64, error) {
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
		start, applied := time.Now(), max(index, state.Applied())
		if err := state.Verify(ctx); err != nil {
			return 0, err
		}
		sc.verified, sc.earliest = applied, time.Now().Add(scanPause*time.Since(start))
	}
	return sc.verified, nil
}

// deliverTombstones tells the datanode to delete the replicas for which it had tombstones when the
// call began, and commits its acknowledgement. Tombstones that are made meanwhile raise
// tombstonesDue again.
func (w *datanodeWorker) deliverTombstones(ctx context.Context) error {
	var verified uint64
	for after := uint64(0); ; {
		var n placement.Node
		var applied uint64
		tombstones, err := fsm.Read(w.State, func(v *fsm.View) []*fspb.Tombstone {
			n, applied = w.locate(v), v.Applied()
			return v.Tombstones(w.node, after)
		})
		if err != nil || len(tombstones) == 0 || !n.Live() {
			return err
		}
		if verified == 0 {
			full := !n.CanStore(w.BlockSize) // writers may be waiting for this datanode's space
			if verified, err = w.scanner.verify(ctx, w.State, applied, full); err != nil {
				return err
			}
		}
		after = tombstones[len(tombstones)-1].BlockId
		tombstones = slices.DeleteFunc(tombstones, func(t *fspb.Tombstone) bool { return t.Index > verified })
		if err := w.deleteReplicas(ctx, n, tombstones); err != nil {
			return err
		}
	}
}

func (w *datanodeWorker) deleteReplicas(ctx context.Context, n placement.Node, tombstones []*fspb.Tombstone) error {
	if len(tombstones) == 0 {
		return nil
	}
	deleteAll := func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		_, err := dn.DeleteReplicas(ctx, &fspb.DeleteReplicasRequest{Target: target, Tombstones: tombstones})
		return err
	}
	err := w.datanodes.Call(ctx, n, datanodeclient.BulkTimeout, deleteAll)
	if err != nil {
		return err
	}
	ack := &fsmpb.AckTombstones{Node: w.node, Tombstones: tombstones}
	_, err = w.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_AckTombstones{AckTombstones: ack}})
	return err
}

// Package scanner finds damaged replicas before a reader does, and tells the
// namenode of all that the store knows to be damaged, however it found out.
package scanner

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// firstPassAfter lets a start finish in peace, yet gets a node that is often
	// restarted scrubbed too.
	firstPassAfter = 10 * time.Minute
	// openCost is what opening a replica counts for, in bytes, so that small
	// ones are throttled as well.
	openCost = 16 << 10
	// remindEvery is how often damage is reported again. A leader may fall
	// before it acts on a report.
	remindEvery = time.Minute
)

// Scan verifies every replica once in each period, no faster than pace allows,
// until ctx ends.
func Scan(ctx context.Context, s *replicastore.Store, every time.Duration, pace replicastore.Pace, log *slog.Logger) {
	for wait := min(every, firstPassAfter); backoff.Sleep(ctx, wait) == nil; {
		start := time.Now()
		ids := s.IDs()
		// Starting anywhere is fair to all replicas, even if no pass ever ends.
		first := rand.IntN(len(ids) + 1)
		for _, id := range slices.Concat(ids[first:], ids[:first]) {
			if pace(ctx, openCost) != nil {
				return
			}
			_, _ = s.Verify(ctx, id, pace) // the store keeps what it finds
		}
		log.Debug("scrubbed all replicas", "replicas", len(ids), "took", time.Since(start))
		wait = every - time.Since(start)
	}
}

// Report reports damaged replicas until ctx ends.
func Report(ctx context.Context, s *replicastore.Store, namenode fspb.NamespaceServiceClient, log *slog.Logger) {
	remind := time.NewTicker(remindEvery)
	defer remind.Stop()
	reported := map[uint64]bool{}
	for {
		select {
		case <-s.Alarm():
		case <-remind.C:
			clear(reported)
		case <-ctx.Done():
			return
		}
		still := map[uint64]bool{}
		for _, b := range s.Damaged() {
			if !reported[b.GetId()] {
				_, err := namenode.ReportBadReplica(ctx, &fspb.ReportBadReplicaRequest{Block: b, StorageId: s.Identity().StorageID})
				if ctx.Err() != nil {
					return
				}
				if err != nil {
					log.Warn("could not report a damaged replica", "block", b.GetId(), "error", err)
					continue
				}
			}
			still[b.GetId()] = true
		}
		reported = still
	}
}

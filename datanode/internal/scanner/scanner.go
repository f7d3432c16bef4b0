// Package scanner is the block scanner. It verifies replicas in the background, to find corruption before a
// reader does, and reports every replica that the store knows to be corrupt to the namenode.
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
	// firstPassAfter delays the first pass: long enough not to slow startup, and short enough that a node
	// that restarts often is still scanned.
	firstPassAfter = 10 * time.Minute
	// openCost is the number of bytes charged to the throttle for opening a replica, so that scanning many
	// small replicas is throttled too.
	openCost = 16 << 10
	// remindEvery is how often corrupt replicas are reported again, because a leader may fail before it acts
	// on a report.
	remindEvery = time.Minute
)

// Scan verifies all replicas in repeated passes until ctx ends. every is the time between the
// starts of two passes, and throttle limits the read rate.
func Scan(
	ctx context.Context, s *replicastore.Store, every time.Duration, throttle replicastore.Throttle, log *slog.Logger,
) {
	for wait := min(every, firstPassAfter); backoff.Sleep(ctx, wait) == nil; {
		start := time.Now()
		ids := s.IDs()
		// Start at a random replica, so that all replicas get scanned even if restarts interrupt every pass.
		first := rand.IntN(len(ids) + 1)
		for _, id := range slices.Concat(ids[first:], ids[:first]) {
			if throttle(ctx, openCost) != nil {
				return
			}
			_, _ = s.Verify(ctx, id, throttle) // the store records any corruption, and Report sends it
		}
		log.Debug("scrubbed all replicas", "replicas", len(ids), "took", time.Since(start))
		wait = every - time.Since(start)
	}
}

// Report sends the namenode a ReportBadReplica call for each corrupt replica in the store, until ctx ends.
func Report(ctx context.Context, s *replicastore.Store, namenode fspb.NamespaceServiceClient, log *slog.Logger) {
	remind := time.NewTicker(remindEvery)
	defer remind.Stop()
	reported := map[uint64]bool{}
	for {
		select {
		case <-s.DamageFound():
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

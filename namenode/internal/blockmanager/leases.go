package blockmanager

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	sweepsPerLimit = 8
	maxExpiries    = 64 // proposed at once
)

// writers remembers when each holder last renewed its leases.
type writers struct {
	mu      sync.Mutex
	renewed map[string]time.Time
}

// idle returns how long a holder has not renewed for. The clock of one that is
// new to this term starts now, since it may have renewed with the last leader.
func (w *writers) idle(holder string) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, ok := w.renewed[holder]; !ok {
		w.renewed[holder] = time.Now()
	}
	return time.Since(w.renewed[holder])
}

func (w *writers) keepOnly(holders map[string]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.renewed, func(holder string, _ time.Time) bool { return !holders[holder] })
}

// Renew notes that a holder is alive.
func (s *Steward) Renew(holder string) {
	s.writers.mu.Lock()
	defer s.writers.mu.Unlock()
	s.writers.renewed[holder] = time.Now()
}

// Contest starts the recovery of a file that another writer wants, if its lease
// is past the soft limit. Otherwise it returns how long the lease has left.
func (s *Steward) Contest(ctx context.Context, lease *fspb.Lease) (left time.Duration, err error) {
	if left := s.LeaseSoftLimit - s.writers.idle(lease.Holder); left > 0 {
		return left, nil
	}
	return 0, s.expire(ctx, lease)
}

func (s *Steward) expire(ctx context.Context, lease *fspb.Lease) error {
	_, err := s.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_ExpireLease{ExpireLease: lease}})
	if errors.Is(err, errcode.LeaseLost) || errors.Is(err, errcode.NotFound) {
		return nil
	}
	if err == nil {
		s.Log.Info("closing a file whose writer is gone", "file", lease.FileId, "holder", lease.Holder)
	}
	return err
}

func (s *Steward) expireLeases(ctx context.Context) {
	period := s.LeaseHardLimit / sweepsPerLimit
	for {
		s.warn(ctx, "cannot expire leases", s.sweep(ctx))
		slept := time.Now()
		if backoff.Sleep(ctx, period) != nil {
			return
		}
		if time.Since(slept) > period+s.LeaseHardLimit/2 {
			s.writers.keepOnly(nil) // this namenode was paused, and heard no renewals
		}
	}
}

// sweep takes the files of all holders that are past the hard limit. It takes deleted
// files too, whose holders may go on renewing their leases for the sake of others.
func (s *Steward) sweep(ctx context.Context) error {
	var expiries errgroup.Group
	expiries.SetLimit(maxExpiries)
	holders := map[string]bool{}
	for after := uint64(0); ; {
		deleted := map[uint64]bool{}
		page, err := fsm.Read(s.State, func(v *fsm.View) []*fspb.Lease {
			page := v.Leases(after)
			for _, lease := range page {
				deleted[lease.FileId] = v.IsDeleted(lease.FileId)
			}
			return page
		})
		if len(page) == 0 {
			s.writers.keepOnly(holders)
			return errors.Join(err, expiries.Wait())
		}
		for _, lease := range page {
			holders[lease.Holder], after = true, lease.FileId
			if s.writers.idle(lease.Holder) >= s.LeaseHardLimit || deleted[lease.FileId] {
				expiries.Go(func() error { return s.expire(ctx, lease) })
			}
		}
	}
}

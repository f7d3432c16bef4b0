package leasemanager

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
	sweepsPerLimit = 8  // how many times all leases are checked within one hard limit
	maxExpiries    = 64 // the most ExpireLease commands in flight at once
)

// renewals records when each lease holder last renewed its leases.
type renewals struct {
	mu      sync.Mutex
	renewed map[string]time.Time
}

// idle returns the time since a holder last renewed. For a holder that this leader has not heard
// from, the time starts now, because the holder may have renewed with the previous leader.
func (r *renewals) idle(holder string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.renewed[holder]; !ok {
		r.renewed[holder] = time.Now()
	}
	return time.Since(r.renewed[holder])
}

func (r *renewals) keepOnly(holders map[string]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.renewed, func(holder string, _ time.Time) bool { return !holders[holder] })
}

// Renew renews all the leases of a holder.
func (m *Manager) Renew(holder string) {
	m.renewals.mu.Lock()
	defer m.renewals.mu.Unlock()
	m.renewals.renewed[holder] = time.Now()
}

// CheckSoftLimit is called when another writer wants a leased file. If the lease is past the soft
// limit, it starts lease recovery and returns zero. Otherwise it returns how long the lease has
// left.
func (m *Manager) CheckSoftLimit(ctx context.Context, lease *fspb.Lease) (left time.Duration, err error) {
	if left := m.cfg.Limits.Soft - m.renewals.idle(lease.Holder); left > 0 {
		return left, nil
	}
	return 0, m.expire(ctx, lease)
}

func (m *Manager) expire(ctx context.Context, lease *fspb.Lease) error {
	_, err := m.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_ExpireLease{ExpireLease: lease}})
	if errors.Is(err, errcode.LeaseLost) || errors.Is(err, errcode.NotFound) {
		return nil
	}
	if err == nil {
		m.cfg.Log.Info("closing a file whose writer is gone", "file", lease.FileId, "holder", lease.Holder)
	}
	return err
}

func (m *Manager) expireLeases(ctx context.Context) {
	period := m.cfg.Limits.Hard / sweepsPerLimit
	for {
		m.failureLog.Warn(ctx, "cannot expire leases", m.sweep(ctx))
		slept := time.Now()
		if backoff.Sleep(ctx, period) != nil {
			return
		}
		if time.Since(slept) > period+m.cfg.Limits.Hard/2 {
			m.renewals.keepOnly(nil) // this namenode was paused and could not receive renewals, so restart every timer
		}
	}
}

// sweep expires every lease whose holder is past the hard limit. It also expires the leases on
// deleted files, because their holders may go on renewing for the sake of other files.
func (m *Manager) sweep(ctx context.Context) error {
	var expiries errgroup.Group
	expiries.SetLimit(maxExpiries)
	holders := map[string]bool{}
	for after := uint64(0); ; {
		deleted := map[uint64]bool{}
		page, err := fsm.Read(m.cfg.State, func(v *fsm.View) []*fspb.Lease {
			page := v.Leases(after)
			for _, lease := range page {
				deleted[lease.FileId] = v.IsDeleted(lease.FileId)
			}
			return page
		})
		if len(page) == 0 {
			m.renewals.keepOnly(holders)
			return errors.Join(err, expiries.Wait())
		}
		for _, lease := range page {
			holders[lease.Holder], after = true, lease.FileId
			if m.renewals.idle(lease.Holder) >= m.cfg.Limits.Hard || deleted[lease.FileId] {
				expiries.Go(func() error { return m.expire(ctx, lease) })
			}
		}
	}
}

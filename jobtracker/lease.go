package jobtracker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/shutdown"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/jobtracker/internal/jobmanager"
	"github.com/tusk/tusk/jobtracker/internal/jobstore"
	"github.com/tusk/tusk/proto/fspb"
)

// A lease competes for the jobtracker lease, which the namenodes grant to one jobtracker at a time, and runs a job
// manager while this jobtracker holds it. Each grant has a new epoch, which fences earlier holders.
type lease struct {
	self    *fspb.Jobtracker
	records fspb.JobStoreServiceClient
	files   *client.Client
	config  jobmanager.Config
	epoch   uint64 // the epoch last granted; used only by the goroutine that runs campaign

	mu      sync.Mutex
	manager *jobmanager.Manager // nil unless the lease is held
	waiting error               // why the lease is not held
}

// releaseTimeout bounds the call that releases the lease. Waiting longer would gain little, because the lease soon
// expires by itself.
const releaseTimeout = 2 * time.Second

// campaignUntil runs campaign until ctx ends or leave is closed. In the second case it releases the lease, so that
// a standby need not wait for the lease to expire.
func (l *lease) campaignUntil(ctx context.Context, leave <-chan struct{}) error {
	staying, stop := shutdown.AfterHandOff(ctx, leave, func(context.Context) {})
	defer stop()
	if err := l.campaign(staying); err != nil || ctx.Err() != nil || l.epoch == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	_, err := l.records.ReleaseJobLease(ctx, &fspb.ReleaseJobLeaseRequest{Epoch: l.epoch})
	if err != nil && !errors.Is(err, errcode.Fenced) {
		l.config.Log.Warn("leaving the lease to run out", "error", err)
	}
	return nil
}

// campaign repeatedly acquires the lease and serves under it, until ctx ends. It returns early only for an error
// that retrying cannot fix, such as a wrong credential or an unreadable record.
func (l *lease) campaign(ctx context.Context) error {
	pace := backoff.Backoff{Min: 10 * time.Millisecond, Max: 200 * time.Millisecond}
	for {
		granted, err := l.records.AcquireJobLease(ctx, &fspb.AcquireJobLeaseRequest{Jobtracker: l.self})
		if err == nil {
			l.epoch = granted.GetEpoch()
			err = l.hold(ctx, granted)
			if clash := l.checkNameClash(ctx); clash != nil {
				return clash
			}
		}
		if last := l.set(nil, err); ctx.Err() == nil && errcode.KindOf(last) != errcode.KindOf(err) {
			l.config.Log.Info("not the active jobtracker", "error", err)
		}
		switch errcode.KindOf(err) {
		case errcode.Unauthenticated, errcode.Unsupported, errcode.Corrupt:
			return err
		}
		if pace.Wait(ctx) != nil {
			return nil
		}
	}
}

// checkNameClash returns an error if another jobtracker with the same name has taken the lease. A jobtracker may
// take the lease at once from a holder of its own name, so the two would otherwise take turns for ever.
func (l *lease) checkNameClash(ctx context.Context) error {
	// FindJobtracker's error is ignored, because the next AcquireJobLease meets the same error and
	// handles it.
	found, _ := l.records.FindJobtracker(ctx, &fspb.FindJobtrackerRequest{})
	if other := found.GetJobtracker(); other.GetName() == l.self.GetName() && other.GetAddr() != l.self.GetAddr() {
		const format = "the jobtracker at %s is also named %s, and has taken over; give each its own name"
		return errcode.Exists.Errorf(format, other.GetAddr(), other.GetName())
	}
	return nil
}

// hold runs a job manager for one lease epoch, renewing the lease meanwhile, and returns why the manager stopped.
func (l *lease) hold(ctx context.Context, granted *fspb.AcquireJobLeaseResponse) error {
	ctx, stop := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	defer renewer.Wait()
	defer stop(nil)
	renewer.Go(func() { stop(l.renew(ctx, granted)) })

	store := &jobstore.Store{Records: l.records, Files: l.files, Epoch: granted.GetEpoch()}
	m, err := jobmanager.Start(ctx, store, l.config)
	if err != nil {
		return err
	}
	l.config.Log.Info("active", "epoch", granted.GetEpoch())
	_ = l.set(m, nil)
	return m.Wait()
}

// renew renews the lease until the namenodes report that a later epoch has begun. It carries on while they are
// unreachable: if the lease has been lost meanwhile, epoch fencing rejects this jobtracker's writes.
func (l *lease) renew(ctx context.Context, granted *fspb.AcquireJobLeaseResponse) error {
	for {
		if err := backoff.Sleep(ctx, time.Duration(granted.GetRenewEveryMs())*time.Millisecond); err != nil {
			return err
		}
		_, err := l.records.RenewJobLease(ctx, &fspb.RenewJobLeaseRequest{Epoch: granted.GetEpoch()})
		if errors.Is(err, errcode.Fenced) {
			return err
		}
	}
}

// set records the running job manager, or why there is none, and returns the previous reason.
func (l *lease) set(m *jobmanager.Manager, waiting error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.waiting
	l.manager, l.waiting = m, waiting
	return last
}

// current returns the running job manager, or a NotLeader error if this jobtracker does not hold the lease.
func (l *lease) current() (*jobmanager.Manager, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.manager != nil:
		return l.manager, nil
	case l.waiting != nil:
		return nil, errcode.NotLeader.Errorf("this jobtracker does not hold the lease: %v", l.waiting)
	default:
		return nil, errcode.NotLeader.Errorf("this jobtracker is asking the namenodes for the lease")
	}
}

// health answers the readiness check. A standby counts as ready, because waiting for the lease is all it should do.
func (l *lease) health(context.Context) httpserver.Health {
	_, err := l.current()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && !errors.Is(l.waiting, errcode.Leased) {
		return httpserver.Health{Waiting: err.Error()}
	}
	return httpserver.Health{Leader: err == nil}
}

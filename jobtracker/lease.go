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

// A lease makes this jobtracker the active one whenever it can.
type lease struct {
	self    *fspb.Jobtracker
	records fspb.JobStoreServiceClient
	files   *client.Client
	config  jobmanager.Config
	epoch   uint64 // the last that was granted; it belongs to campaign

	mu      sync.Mutex
	term    *jobmanager.Term // nil unless the lease is held
	waiting error            // why it is not
}

// releaseTimeout is less than a lease takes to run out by itself.
const releaseTimeout = 2 * time.Second

// campaignUntil is campaign that also ends when asked to, and then frees the lease.
func (l *lease) campaignUntil(ctx context.Context, asked <-chan struct{}) error {
	staying, stop := shutdown.AfterHandOff(ctx, asked, func(context.Context) {})
	defer stop()
	if err := l.campaign(staying); err != nil || ctx.Err() != nil || l.epoch == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	if _, err := l.records.ReleaseJobLease(ctx, &fspb.ReleaseJobLeaseRequest{Epoch: l.epoch}); err != nil && !errors.Is(err, errcode.Fenced) {
		l.config.Log.Warn("leaving the lease to run out", "error", err)
	}
	return nil
}

// campaign holds the lease, or waits for it, until ctx ends. It returns early
// only for what waiting cannot cure.
func (l *lease) campaign(ctx context.Context) error {
	pace := backoff.Backoff{Min: 10 * time.Millisecond, Max: 200 * time.Millisecond}
	for {
		granted, err := l.records.AcquireJobLease(ctx, &fspb.AcquireJobLeaseRequest{Jobtracker: l.self})
		if err == nil {
			l.epoch = granted.GetEpoch()
			err = l.hold(ctx, granted)
			if twin := l.twin(ctx); twin != nil {
				return twin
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

// twin returns an error if another jobtracker has taken the lease under this one's
// name. The two would otherwise take it from each other for ever.
func (l *lease) twin(ctx context.Context) error {
	found, _ := l.records.FindJobtracker(ctx, &fspb.FindJobtrackerRequest{}) // the next call meets any error again
	if other := found.GetJobtracker(); other.GetName() == l.self.GetName() && other.GetAddr() != l.self.GetAddr() {
		return errcode.Exists.Errorf("the jobtracker at %s is also named %s, and has taken over; give each its own name", other.GetAddr(), other.GetName())
	}
	return nil
}

// hold serves one term, and returns why it ended.
func (l *lease) hold(ctx context.Context, granted *fspb.AcquireJobLeaseResponse) error {
	ctx, depose := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	defer renewer.Wait()
	defer depose(nil)
	renewer.Go(func() { depose(l.renew(ctx, granted)) })

	t, err := jobmanager.Begin(ctx, &jobstore.Store{Records: l.records, Files: l.files, Epoch: granted.GetEpoch()}, l.config)
	if err != nil {
		return err
	}
	l.config.Log.Info("active", "epoch", granted.GetEpoch())
	_ = l.set(t, nil)
	return t.Wait()
}

// renew returns once another epoch has begun. Silence from the namenodes is no
// reason to stop: it is the fence that keeps a deposed jobtracker harmless.
func (l *lease) renew(ctx context.Context, granted *fspb.AcquireJobLeaseResponse) error {
	for {
		if err := backoff.Sleep(ctx, time.Duration(granted.GetRenewEveryMs())*time.Millisecond); err != nil {
			return err
		}
		if _, err := l.records.RenewJobLease(ctx, &fspb.RenewJobLeaseRequest{Epoch: granted.GetEpoch()}); errors.Is(err, errcode.Fenced) {
			return err
		}
	}
}

// set returns the reason for waiting that it replaces.
func (l *lease) set(t *jobmanager.Term, waiting error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.waiting
	l.term, l.waiting = t, waiting
	return last
}

// current returns the term under way.
func (l *lease) current() (*jobmanager.Term, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.term != nil:
		return l.term, nil
	case l.waiting != nil:
		return nil, errcode.NotLeader.Errorf("this jobtracker does not hold the lease: %v", l.waiting)
	default:
		return nil, errcode.NotLeader.Errorf("this jobtracker is asking the namenodes for the lease")
	}
}

// health counts a standby as ready: it is doing all that it can.
func (l *lease) health(context.Context) httpserver.Health {
	_, err := l.current()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && !errors.Is(l.waiting, errcode.Leased) {
		return httpserver.Health{Waiting: err.Error()}
	}
	return httpserver.Health{Leader: err == nil}
}

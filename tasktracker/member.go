package tasktracker

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/shutdown"
	"github.com/tusk/tusk/internal/mapred/builtin"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
	"github.com/tusk/tusk/tasktracker/internal/runner"
)

const welcomeTimeout = 5 * time.Second

// A member works for whichever jobtracker is active.
type member struct {
	cfg       Config
	attempts  *runner.Runner
	directory fspb.JobStoreServiceClient

	mu      sync.Mutex
	waiting string // empty during a membership
}

func (m *member) health(context.Context) httpserver.Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	return httpserver.Health{Waiting: m.waiting}
}

// setWaiting returns the reason that it replaces.
func (m *member) setWaiting(why string) (last string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	last, m.waiting = m.waiting, why
	return last
}

// linger returns once the membership has ended, or its grace has.
func (m *member) linger(ctx context.Context) {
	shutdown.WaitWhile(ctx, m.cfg.Grace, func() bool { return m.health(ctx).Waiting == "" })
}

// run joins again and again until ctx ends, it leaves, or the namenodes refuse its
// credential. A jobtracker's refusal is borne: a stranger may have its address.
func (m *member) run(ctx context.Context) error {
	pace := backoff.Backoff{Min: 5 * time.Millisecond, Max: 250 * time.Millisecond}
	for {
		found, err := m.directory.FindJobtracker(ctx, &fspb.FindJobtrackerRequest{})
		if errors.Is(err, errcode.Unauthenticated) {
			return err
		}
		if err == nil {
			err = m.serve(ctx, found)
		}
		if ctx.Err() != nil || shutdown.Requested(m.cfg.Leave) {
			m.setWaiting("stopping")
			return nil
		}
		switch last := m.setWaiting(err.Error()); {
		case last == "":
			m.cfg.Log.Warn("lost the jobtracker", "error", err)
			pace.Reset()
		case last != err.Error():
			m.cfg.Log.Info("waiting for the jobtracker", "error", err)
		}
		if pace.Wait(ctx) != nil {
			return nil
		}
	}
}

// serve is one membership. It returns why that ended, or never began.
func (m *member) serve(ctx context.Context, found *fspb.FindJobtrackerResponse) error {
	conn, err := rpc.Dial(found.GetJobtracker().GetAddr(), auth.Secret(m.cfg.Credential))
	if err != nil {
		return err
	}
	defer conn.Close()

	ctx, end := context.WithCancelCause(ctx)
	var routines sync.WaitGroup
	defer m.attempts.Wait()
	defer routines.Wait()
	defer end(nil)
	routines.Go(func() {
		jobclient.AwaitSuccessor(ctx, m.directory, found.GetEpoch())
		end(errcode.Fenced.Errorf("another jobtracker has taken over"))
	})
	s := &session{epoch: found.GetEpoch()}
	s.silence = time.AfterFunc(welcomeTimeout, func() {
		end(errcode.Unavailable.Errorf("the jobtracker at %s is silent", found.GetJobtracker().GetAddr()))
	})
	defer s.silence.Stop()
	if s.stream, err = jobpb.NewTrackerServiceClient(conn).Work(ctx); err != nil {
		return err
	}
	for _, held := range m.attempts.Holdings() {
		s.send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Holdings{Holdings: held}})
	}
	s.send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Hello{Hello: &jobpb.Hello{
		Name:      m.cfg.Name,
		Rack:      m.cfg.Rack,
		Addr:      m.cfg.Listener.Addr().String(),
		HttpAddr:  m.cfg.HTTP.Addr().String(),
		Slots:     int32(m.cfg.Slots),
		Epoch:     s.epoch,
		MemoryMib: int32(m.cfg.Memory >> 20),
		Platform:  runtime.GOOS + "/" + runtime.GOARCH,

		BuiltInVersion: builtin.Version(),
	}}})
	first, err := s.stream.Recv()
	if err != nil {
		return err
	}
	s.deadAfter = time.Duration(first.GetWelcome().GetDeadAfterMs()) * time.Millisecond
	m.setWaiting("")
	m.cfg.Log.Info("joined the jobtracker", "addr", found.GetJobtracker().GetAddr(), "epoch", s.epoch)

	routines.Go(func() { s.beat(ctx) })
	routines.Go(func() {
		select {
		case <-m.cfg.Leave:
			s.send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Leaving{Leaving: &jobpb.Leaving{}}})
		case <-ctx.Done():
		}
	})
	end(s.obey(ctx, m.attempts))
	return context.Cause(ctx)
}

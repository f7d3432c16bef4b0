// Package jobmanager runs the jobs for one lease epoch: a Manager lives from when a jobtracker acquires the lease
// until it loses it. The Manager turns RPCs and tasktrackers' reports into events for package scheduler, which
// makes the decisions, and carries out the actions that the scheduler returns.
//
// A Manager never guesses at the state of the store. When a write is fenced, or its outcome is unknown, the Manager
// stops, and the next epoch's Manager starts from the stored records. That Manager finishes the clean-up of jobs
// that had ended, and resumes the others. A resumed job keeps its committed tasks, and the map outputs that
// tasktrackers still hold.
package jobmanager

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/jobtracker/internal/jobstore"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
)

// parallelWrites bounds how many commits, failures and final statuses are written to the store at once. Too many
// concurrent writes would delay the renewal of the lease.
const parallelWrites = 32

// A semaphore bounds the goroutines that do one kind of work. acquire takes no context, because stopping the
// manager interrupts the holders' work, which releases every slot.
type semaphore chan struct{}

func (s semaphore) acquire() (release func()) {
	s <- struct{}{}
	return func() { <-s }
}

var errStopped = errcode.NotLeader.Errorf("this jobtracker is no longer the active one")

// Config holds the settings that are the same for every lease epoch.
type Config struct {
	// DeadAfter is how long a tasktracker may be silent before it is dropped.
	DeadAfter time.Duration
	// KeepJobs is how many finished jobs are kept in the job history.
	KeepJobs int
	// DriverGrace is how long the temporary directory of a driver (a program that submits jobs) is kept after the driver's
	// connection ends.
	DriverGrace time.Duration
	// Namenodes reaches the leading namenode.
	Namenodes grpc.ClientConnInterface
	// Secret is the cluster credential.
	Secret auth.Secret
	// Pool reaches the tasktrackers.
	Pool *rpc.Pool
	Log  *slog.Logger
}

// A Manager runs the jobs for one lease epoch. It is safe for concurrent use.
type Manager struct {
	Config
	ctx      context.Context
	stop     context.CancelCauseFunc
	store    *jobstore.Store
	began    time.Time
	writes   semaphore
	planning semaphore
	routines sync.WaitGroup

	mu           sync.Mutex // never held during I/O
	sched        *scheduler.Scheduler
	timer        *time.Timer
	workers      map[string]*worker // the connected tasktrackers, by node name
	jobs         map[jobid.Job]*job
	bySubmission map[string]*job
	driverDirs   map[string]*driverDir // the submitting programs' temporary directories, by base name
	submitted    int
	retired      []*job // the finished jobs, oldest first
	retiredBytes int64
	loaded       *job // the one finished job whose history is in memory
}

// Start loads the stored jobs and returns a Manager that runs them. The Manager stops when ctx ends, or when a
// write to the store is fenced or has an unknown outcome.
func Start(ctx context.Context, s *jobstore.Store, cfg Config) (*Manager, error) {
	records, err := s.Load(ctx)
	if err != nil {
		return nil, err
	}
	driverDirs, err := s.LoadDriverDirs(ctx)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		Config:       cfg,
		store:        s,
		began:        time.Now(),
		writes:       make(semaphore, parallelWrites),
		planning:     make(semaphore, maxPlanning),
		sched:        scheduler.New(s.Epoch),
		workers:      map[string]*worker{},
		jobs:         map[jobid.Job]*job{},
		bySubmission: map[string]*job{},
		driverDirs:   map[string]*driverDir{},
	}
	m.ctx, m.stop = context.WithCancelCause(ctx)
	m.mu.Lock()
	m.timer = time.AfterFunc(time.Hour, func() { m.step(scheduler.Tick{}) })
	m.mu.Unlock()

	// Every job must be loaded before a tasktracker joins. The scheduler tells a joining tasktracker to delete the
	// map outputs of any job that it does not know.
	if m.resumeAll(records); m.ctx.Err() != nil {
		return nil, m.Wait()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, record := range driverDirs {
		m.addDriverDir(record)
	}
	m.spawn(m.sweepDriverDirs)
	m.spawn(m.killRevokedJobs)
	return m, nil
}

// Wait blocks until the manager has stopped and all its goroutines have returned, and returns why it stopped.
func (m *Manager) Wait() error {
	<-m.ctx.Done()
	// Taking the lock waits for any call that is starting a goroutine or running the scheduler. Later calls see that
	// the manager has stopped, and do nothing, so no goroutine starts during the wait below.
	m.mu.Lock()
	m.timer.Stop()
	m.mu.Unlock()
	m.routines.Wait()
	return context.Cause(m.ctx)
}

// spawn runs f in a goroutine that Wait waits for. It reports false, and does not run f, if the manager has
// stopped. m.mu must be held.
func (m *Manager) spawn(f func()) bool {
	if m.ctx.Err() != nil {
		return false
	}
	m.routines.Go(f)
	return true
}

// mustStop stops the manager if err means that a write was fenced or has an unknown outcome. It reports whether the
// manager has stopped, for this or any other reason.
func (m *Manager) mustStop(err error) bool {
	if errors.Is(err, errcode.Unavailable) || errors.Is(err, errcode.Fenced) {
		m.stop(err)
	}
	return m.ctx.Err() != nil
}

// await waits for done to close. It returns an error if ctx ends or the manager stops first.
func (m *Manager) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-m.ctx.Done():
		return errStopped
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *Manager) step(e scheduler.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stepLocked(e)
}

// stepLocked gives the scheduler an event, performs the resulting actions, and sets the timer for the scheduler's
// next Tick. m.mu must be held.
func (m *Manager) stepLocked(e scheduler.Event) {
	if m.ctx.Err() != nil {
		return
	}
	now := time.Now()
	for _, action := range m.sched.Step(now, e) {
		m.perform(now, action)
	}
	if at := m.sched.WakeAt(); !at.IsZero() {
		m.timer.Reset(at.Sub(now))
	}
}

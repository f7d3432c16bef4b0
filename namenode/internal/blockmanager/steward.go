// Package blockmanager does what a leader does unasked: it declares datanodes dead,
// delivers tombstones, takes block reports, repairs and trims blocks, expires
// and reaps deleted trees, and recovers files whose writers are gone.
//
// A Steward lasts for one term, and starts from the replicated state alone.
// Whatever it learns from a datanode goes through the log, dated with an index,
// and the state machine decides whether it still holds. So a steward that is
// slow, or has been deposed, can waste work but destroy nothing.
package blockmanager

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/heartbeat"
	"github.com/tusk/tusk/namenode/internal/placement"
)

// A Proposer commits commands for as long as its term lasts.
type Proposer interface {
	Propose(context.Context, *fsmpb.Command) (*fsmpb.Result, error)
}

// Config is what the stewards of all terms share.
type Config struct {
	State  *fsm.Machine
	Roster *heartbeat.Roster
	Pool   *rpc.Pool
	Secret auth.Secret
	// BlockSize is the room that a datanode must regain to set repair going again.
	BlockSize int64
	// After LeaseSoftLimit without renewal another writer may have a file
	// recovered, and after LeaseHardLimit the steward does so itself.
	LeaseSoftLimit, LeaseHardLimit time.Duration
	// Retention is how long a deleted tree can be undeleted, while there is room.
	Retention time.Duration
	Log       *slog.Logger
}

// A Steward is safe for concurrent use.
type Steward struct {
	Config
	term      Proposer
	healer    *healer
	recoverer *recoverer
	writers   writers
	census    census
	scanner   stateScanner
	warnings  *rate.Limiter

	datanodesChanged, orphaned signal
	reportSlots                chan struct{}
	releasing                  chan struct{} // a lock; see withReleaseLock
	// reportedSpace is the space that files had when the heartbeats last showed all of it.
	reportedSpace atomic.Int64

	mu     sync.Mutex
	placer *placement.Placer
	agents map[uint64]*agent // by datanode
}

// New returns the Steward of a term.
func New(cfg Config, term Proposer) *Steward {
	s := &Steward{
		Config:           cfg,
		term:             term,
		writers:          writers{renewed: map[string]time.Time{}},
		census:           census{wanted: make(signal, 1), next: make(chan struct{})},
		datanodesChanged: newSignal(),
		orphaned:         newSignal(),
		warnings:         rate.NewLimiter(1, 50),
		reportSlots:      make(chan struct{}, maxReports),
		releasing:        make(chan struct{}, 1),
		placer:           placement.NewPlacer(rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))),
		agents:           map[uint64]*agent{},
	}
	s.healer, s.recoverer = newHealer(s), newRecoverer(s)
	return s
}

// Run works until ctx ends.
func (s *Steward) Run(ctx context.Context) {
	defer s.State.Watch(s.notice)()
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { s.monitor(ctx) })
	loops.Go(func() { s.healer.run(ctx) })
	loops.Go(func() { s.expireLeases(ctx) })
	loops.Go(func() { s.expireDeleted(ctx) })
	loops.Go(func() { s.recoverer.run(ctx) })
	loops.Go(func() { s.whenever(ctx, s.orphaned, "reap deleted files", s.reap) })
	loops.Go(func() { s.whenever(ctx, s.census.wanted, "count blocks", s.takeCensus) })
}

func (s *Steward) notice(c fsm.Changes) {
	s.healer.notice(c.Blocks)
	s.recoverer.notice(c.Recoveries)
	if c.Orphans {
		s.orphaned.raise()
	}
	if c.Datanodes {
		s.datanodesChanged.raise()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, node := range c.Tombstones {
		if a := s.agents[node]; a != nil { // a new agent looks by itself
			a.tombstonesDue.raise()
		}
	}
}

func (s *Steward) reap(ctx context.Context) error {
	for {
		if more, err := fsm.Read(s.State, (*fsm.View).HasOrphans); err != nil || !more {
			return err
		}
		if _, err := s.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_Reap{Reap: &fsmpb.Reap{}}}); err != nil {
			return err
		}
	}
}

// Cluster returns the datanodes of a view, as they are heard now.
func (s *Steward) Cluster(v *fsm.View) placement.Cluster {
	var cluster placement.Cluster
	for _, d := range v.Datanodes() {
		cluster = append(cluster, s.Roster.Node(d))
	}
	return cluster
}

// Place is placement.Placer.Place, on the one Placer that sees all new replicas.
func (s *Steward) Place(candidates, have []placement.Node, count int, writer string) []placement.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.placer.Place(candidates, have, count, writer)
}

// A signal wakes a loop. Raises that it has not yet seen count as one.
type signal chan struct{}

// newSignal returns one that is raised, so that each loop starts with a look.
func newSignal() signal {
	s := make(signal, 1)
	s.raise()
	return s
}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// whenever runs work each time that due is raised, and again after a failure.
func (s *Steward) whenever(ctx context.Context, due signal, what string, work func(context.Context) error) {
	pace := backoff.Backoff{Min: 50 * time.Millisecond, Max: 5 * time.Second}
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
		}
		err := work(ctx)
		if err == nil {
			pace.Reset()
			continue
		}
		s.warn(ctx, "cannot "+what, err)
		if pace.Wait(ctx) == nil {
			due.raise()
		}
	}
}

// warn logs a failure, unless the end of the term or a newer change explains it,
// or the log has had plenty lately.
func (s *Steward) warn(ctx context.Context, msg string, err error, attrs ...slog.Attr) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, errcode.Fenced) && s.warnings.Allow() {
		s.Log.LogAttrs(ctx, slog.LevelWarn, msg, append(attrs, slog.Any("error", err))...)
	}
}

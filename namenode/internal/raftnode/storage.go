package raftnode

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/datadir"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/raftstore"
)

// rejoin is the advice in every error about a directory whose log or identity is unusable.
const rejoin = `empty the directory to have this namenode join afresh, or if no other is left, run "tusk recover"`

// storage is the log, the snapshots and the state machine in a namenode's directory, open and
// checked against one another.
type storage struct {
	dir       datadir.Dir
	log       *raftstore.Log
	snapshots *raftstore.Snapshots
	state     *fsm.Machine
	opened    []io.Closer

	mu       sync.Mutex // guards identity.ClusterID and identity.Format
	identity datadir.Identity
}

func openStorage(ctx context.Context, cfg Config) (*storage, error) {
	s := &storage{dir: datadir.Dir(cfg.Dir)}
	if err := s.open(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *storage) open(ctx context.Context, cfg Config) error {
	lock, err := durable.LockDir(cfg.Dir)
	if err != nil {
		return err
	}
	s.opened = append(s.opened, lock)
	if err := s.loadIdentity(ctx, cfg); err != nil {
		return err
	}
	if s.state, err = fsm.Open(s.dir.Path(datadir.StateFile)); err != nil {
		return err
	}
	s.opened = append(s.opened, s.state)
	if s.log, err = raftstore.Open(s.dir.Path(datadir.LogFile)); err != nil {
		return withAdvice(err)
	}
	s.opened = append(s.opened, s.log)
	if s.snapshots, err = raftstore.OpenSnapshots(cfg.Dir, raftLogger(cfg.Log)); err != nil {
		return withAdvice(err)
	}
	if err := s.syncIdentity(); err != nil {
		return err
	}
	if err := s.catchUp(); err != nil {
		return err
	}
	s.log.Failed = func(err error) { _ = s.state.Fail(withAdvice(err)) }
	return nil
}

// withAdvice adds to an error about a corrupt log or snapshot what the operator should do.
func withAdvice(err error) error {
	if errors.Is(err, errcode.Corrupt) {
		return errcode.Corrupt.Errorf("%v; %s", err, rejoin)
	}
	return err
}

func (s *storage) close() error {
	var errs []error
	for _, c := range slices.Backward(s.opened) {
		errs = append(errs, c.Close())
	}
	return errors.Join(errs...)
}

// loadIdentity reads the namenode's identity. It initializes an empty directory, and refuses a
// directory that is incomplete or corrupt.
func (s *storage) loadIdentity(ctx context.Context, cfg Config) error {
	var err error
	s.identity, err = s.dir.ReadIdentity()
	_, unreadable := errors.AsType[*fs.PathError](err)
	empty := s.dir.Lacks(datadir.LogFile) && s.dir.Lacks(datadir.StateFile) && s.dir.Lacks(datadir.SnapshotsDir)
	switch {
	case errors.Is(err, errcode.Unsupported), unreadable && !errors.Is(err, fs.ErrNotExist):
		return err
	case s.dir.HalfReplaced():
		return errcode.Corrupt.Errorf(`"tusk recover" or "tusk restore" was cut short in %s; run it again`, s.dir)
	case empty && s.identity.ClusterID == "":
		return s.initialize(ctx, cfg)
	case s.dir.Lacks(datadir.LogFile):
		return errcode.Corrupt.Errorf("%s is missing, and this namenode's votes with it; %s",
			s.dir.Path(datadir.LogFile), rejoin)
	case err != nil || !s.identity.Valid():
		return errcode.Corrupt.Errorf("%s is missing or damaged; %s", s.dir.Path(datadir.IdentityFile), rejoin)
	}
	return nil
}

func (s *storage) initialize(ctx context.Context, cfg Config) error {
	s.identity = datadir.Identity{Format: feature.Level1, RaftID: rand.Text()}
	first, err := firstEntries(ctx, cfg, s.identity.RaftID)
	if err != nil {
		return err
	}
	if err := s.dir.WriteIdentity(s.identity); err != nil {
		return err
	}
	var term uint64 // a namenode that will join a cluster has seen no term yet
	if len(first) > 0 {
		term = bootstrapTerm
	}
	return raftstore.Create(s.dir.Path(datadir.LogFile), term, first)
}

func (s *storage) clusterID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity.ClusterID
}

// syncIdentity records the state's cluster ID and feature level in the identity file. It fails if
// the state belongs to another cluster, whose applied index would make this log's entries look as
// if they had been applied.
func (s *storage) syncIdentity() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch found, level := s.state.ClusterID(), s.state.FeatureLevel(); {
	case found == "" || found == s.identity.ClusterID && level <= s.identity.Format:
		return nil
	case found == s.identity.ClusterID || s.identity.ClusterID == "":
		s.identity.ClusterID, s.identity.Format = found, max(s.identity.Format, level)
		return s.dir.WriteIdentity(s.identity)
	default:
		return errcode.WrongCluster.Errorf("%s belongs to cluster %s and this namenode to %s; move it away",
			s.dir.Path(datadir.StateFile), found, s.identity.ClusterID)
	}
}

// appliedSnapshot returns the latest snapshot if the state includes all of its entries, or else
// nil.
func (s *storage) appliedSnapshot() *raft.SnapshotMeta {
	if latest := s.snapshots.Latest(); latest != nil && latest.Index <= s.state.Applied() {
		return latest
	}
	return nil
}

// catchUp checks that the log, the snapshot and the state fit together, and restores the state from
// the snapshot if the state is behind it. That happens when the state file was lost, or a crash
// interrupted the snapshot's installation. Raft replays only the entries after the snapshot, and so
// would leave a gap.
func (s *storage) catchUp() error {
	snapshot := cmp.Or(s.snapshots.Latest(), &raft.SnapshotMeta{})
	if err := s.log.Verify(snapshot.Index + 1); err != nil {
		return withAdvice(err)
	}
	first, err1 := s.log.FirstIndex()
	last, err2 := s.log.LastIndex()
	switch applied := s.state.Applied(); {
	case err1 != nil || err2 != nil:
		return errors.Join(err1, err2)
	case first > snapshot.Index+1:
		return errcode.Corrupt.Errorf("%s starts at entry %d, and no snapshot in %s holds those before it; %s",
			s.dir.Path(datadir.LogFile), first, s.dir, rejoin)
	case applied > max(last, snapshot.Index):
		return errcode.Corrupt.Errorf("%s ends at entry %d, but entry %d was applied; %s",
			s.dir.Path(datadir.LogFile), last, applied, rejoin)
	case applied >= snapshot.Index:
		return nil
	}
	_, saved, err := s.snapshots.Open(snapshot.ID)
	if err != nil {
		return withAdvice(err)
	}
	return errors.Join(s.state.Restore(saved), saved.Close())
}

package raftnode

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/raftstore"
)

// A namenode's directory holds these. They are made in this order, and
// the directory counts as empty until the log exists.
const (
	identityFile = "namenode.json"
	logFile      = "raft.db"
	stateFile    = "state.db"
	snapshotsDir = raftstore.SnapshotsDir

	rejoin = `empty the directory to have this namenode join afresh, or if no other is left, run "tusk recover"`
)

type identity struct {
	Format    feature.Level `json:"format"` // the level that the state has reached
	RaftID    string        `json:"raft_id"`
	ClusterID string        `json:"cluster_id,omitempty"` // once it is known
	Checksum  uint32        `json:"checksum"`
}

func (id identity) checksum() uint32 {
	return crc32.Checksum(fmt.Appendln(nil, id.Format, id.RaftID, id.ClusterID), castagnoli)
}

// A directory is a namenode's files, open and checked against one another.
type directory struct {
	dir       string
	log       *raftstore.Log
	snapshots *raftstore.Snapshots
	state     *fsm.Machine
	opened    []io.Closer

	mu       sync.Mutex // guards identity.ClusterID and identity.Format
	identity identity
}

func openFolder(ctx context.Context, cfg Config) (*directory, error) {
	f := &directory{dir: cfg.Dir}
	if err := f.open(ctx, cfg); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *directory) open(ctx context.Context, cfg Config) error {
	err := f.lock()
	if err != nil {
		return err
	}
	if err := f.identify(ctx, cfg); err != nil {
		return err
	}
	if f.state, err = fsm.Open(f.path(stateFile)); err != nil {
		return err
	}
	f.opened = append(f.opened, f.state)
	if f.log, err = raftstore.Open(f.path(logFile)); err != nil {
		return advise(err)
	}
	f.opened = append(f.opened, f.log)
	if f.snapshots, err = raftstore.OpenSnapshots(f.dir, raftLogger(cfg.Log)); err != nil {
		return advise(err)
	}
	if err := f.bind(); err != nil {
		return err
	}
	if err := f.catchUp(); err != nil {
		return err
	}
	f.log.Failed = func(err error) { _ = f.state.Fail(advise(err)) }
	return nil
}

func (f *directory) lock() error {
	lock, err := durable.LockDir(f.dir)
	if err == nil {
		f.opened = append(f.opened, lock)
	}
	return err
}

// advise adds what to do about damage to the log or a snapshot.
func advise(err error) error {
	if errors.Is(err, errcode.Corrupt) {
		return errcode.Corrupt.Errorf("%v; %s", err, rejoin)
	}
	return err
}

func (f *directory) close() error {
	var errs []error
	for _, c := range slices.Backward(f.opened) {
		errs = append(errs, c.Close())
	}
	return errors.Join(errs...)
}

func (f *directory) path(name string) string { return filepath.Join(f.dir, name) }

func (f *directory) lacks(name string) bool {
	_, err := os.Stat(f.path(name))
	return errors.Is(err, fs.ErrNotExist)
}

// identify reads the namenode's identity, or gives an empty directory a new one.
func (f *directory) identify(ctx context.Context, cfg Config) error {
	err := f.readIdentity(f.path(identityFile))
	switch _, unread := errors.AsType[*fs.PathError](err); {
	case errors.Is(err, errcode.Unsupported), unread && !errors.Is(err, fs.ErrNotExist):
		return err
	case f.halfRescued():
		return errcode.Corrupt.Errorf(`"tusk recover" or "tusk restore" was cut short in %s; run it again`, f.dir)
	case f.lacks(logFile) && f.lacks(stateFile) && f.lacks(snapshotsDir) && f.identity.ClusterID == "":
		return f.initialize(ctx, cfg)
	case f.lacks(logFile):
		return errcode.Corrupt.Errorf("%s is missing, and this namenode's votes with it; %s", f.path(logFile), rejoin)
	case err != nil || f.identity.Checksum != f.identity.checksum():
		return errcode.Corrupt.Errorf("%s is missing or damaged; %s", f.path(identityFile), rejoin)
	}
	return nil
}

func (f *directory) initialize(ctx context.Context, cfg Config) error {
	f.identity = identity{Format: feature.Level1, RaftID: rand.Text()}
	first, err := firstEntries(ctx, cfg, f.identity.RaftID)
	if err != nil {
		return err
	}
	if err := f.saveIdentity(); err != nil {
		return err
	}
	var term uint64 // one that is to join has seen none
	if len(first) > 0 {
		term = foundingTerm
	}
	return raftstore.Create(f.path(logFile), term, first)
}

func (f *directory) readIdentity(path string) error {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &f.identity)
	}
	if f.identity.Format > feature.Newest {
		return errcode.Unsupported.Errorf("%s has format %d and this release reads up to %d; run a newer release", f.dir, f.identity.Format, feature.Newest)
	}
	return err
}

func (f *directory) saveIdentity() error {
	f.identity.Checksum = f.identity.checksum()
	data, err := json.Marshal(f.identity)
	if err != nil {
		return err
	}
	return durable.WriteFile(f.path(identityFile), append(data, '\n'))
}

func (f *directory) clusterID() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.identity.ClusterID
}

// bind records the cluster and the feature level of the state in the directory's
// identity. Another cluster's state would make this log's entries look applied.
func (f *directory) bind() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch found, level := f.state.ClusterID(), f.state.FeatureLevel(); {
	case found == "" || found == f.identity.ClusterID && level <= f.identity.Format:
		return nil
	case found == f.identity.ClusterID || f.identity.ClusterID == "":
		f.identity.ClusterID, f.identity.Format = found, max(f.identity.Format, level)
		return f.saveIdentity()
	default:
		return errcode.WrongCluster.Errorf("%s belongs to cluster %s and this namenode to %s; move it away", f.path(stateFile), found, f.identity.ClusterID)
	}
}

// appliedSnapshot returns the latest snapshot if the state has all of it, or else nil.
func (f *directory) appliedSnapshot() *raft.SnapshotMeta {
	if s := f.snapshots.Latest(); s != nil && s.Index <= f.state.Applied() {
		return s
	}
	return nil
}

// catchUp restores a state that is behind its snapshot, as it is when the file
// was lost or a crash cut short the snapshot's installation. Raft would replay
// only the entries after the snapshot, and leave a gap.
func (f *directory) catchUp() error {
	snapshot := cmp.Or(f.snapshots.Latest(), &raft.SnapshotMeta{})
	if err := f.log.Verify(snapshot.Index + 1); err != nil {
		return advise(err)
	}
	first, err1 := f.log.FirstIndex()
	last, err2 := f.log.LastIndex()
	switch applied := f.state.Applied(); {
	case err1 != nil || err2 != nil:
		return errors.Join(err1, err2)
	case first > snapshot.Index+1:
		return errcode.Corrupt.Errorf("%s starts at entry %d, and no snapshot in %s holds those before it; %s", f.path(logFile), first, f.dir, rejoin)
	case applied > max(last, snapshot.Index):
		return errcode.Corrupt.Errorf("%s ends at entry %d, but entry %d was applied; %s", f.path(logFile), last, applied, rejoin)
	case applied >= snapshot.Index:
		return nil
	}
	_, saved, err := f.snapshots.Open(snapshot.ID)
	if err != nil {
		return advise(err)
	}
	return errors.Join(f.state.Restore(saved), saved.Close())
}

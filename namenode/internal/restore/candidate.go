package restore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/backup"
	"github.com/tusk/tusk/namenode/internal/datadir"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/raftnode"
	"github.com/tusk/tusk/namenode/internal/raftstore"
)

// A candidate is a state from which the recovered cluster might start. It is rebuilt in a temporary
// directory, from a backup or from the files in home, one namenode's directory, which are only
// read.
type candidate struct {
	home    *directory
	scratch datadir.Dir  // a temporary directory that holds only the rebuilt state file
	state   *fsm.Machine // nil until a state has been opened
	asOf    time.Time
	term    uint64  // the Raft term of the last entry, or zero if the log could not be used
	skipped []error // why each unusable file was skipped
}

func newCandidate(home *directory) (*candidate, error) {
	dir, err := os.MkdirTemp("", "tusk-rescue-")
	return &candidate{home: home, scratch: datadir.Dir(dir)}, err
}

func (c *candidate) discard() error {
	return errors.Join(c.closeState(), os.RemoveAll(string(c.scratch)))
}

func (c *candidate) openState() (err error) {
	c.state, err = fsm.Open(c.scratch.Path(datadir.StateFile))
	return err
}

func (c *candidate) closeState() (err error) {
	if c.state != nil {
		err, c.state = c.state.Close(), nil
	}
	return err
}

// compare orders candidates by restore epoch, and then as a Raft election does: by last term and
// last index. The greatest of a majority of directories therefore has every committed entry.
func (c *candidate) compare(other *candidate) int {
	byTerm := 0
	if c.term != 0 && other.term != 0 {
		byTerm = cmp.Compare(c.term, other.term)
	}
	return cmp.Or(
		cmp.Compare(c.state.RestoreEpoch(), other.state.RestoreEpoch()),
		byTerm,
		cmp.Compare(c.state.Applied(), other.state.Applied()),
	)
}

func (c *candidate) readBackup(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	header, snapshot, err := backup.Read(f)
	if err == nil {
		err = c.openState()
	}
	if err != nil {
		return err
	}
	c.asOf = header.Taken
	return c.state.Restore(snapshot)
}

// readCommitted loads the state file or the latest snapshot, whichever is valid and more recent.
// Both hold only committed changes.
func (c *candidate) readCommitted() error {
	if err := c.read(datadir.StateFile, c.copyState); err != nil {
		return err
	}
	return c.read(datadir.SnapshotsDir, c.loadSnapshot)
}

// read calls take with the path of one of the directory's files. If the file is corrupt or missing,
// read records why and carries on without it. A newer format or a full disk is an error.
func (c *candidate) read(name string, take func(path string) error) error {
	path := c.home.Original(name)
	switch err := take(path); {
	case errors.Is(err, errcode.Unsupported):
		return fmt.Errorf("%s: %w", path, err)
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; set TMPDIR to a directory with room for a copy of the state", err)
	case err != nil:
		c.skipped = append(c.skipped, fmt.Errorf("%s: %w", path, err))
	}
	if c.state == nil {
		return errors.Join(os.RemoveAll(c.scratch.Path(datadir.StateFile)), c.openState())
	}
	return nil
}

// checkNoFork fails if the committed histories of two candidates have forked. Raft's ordering would
// then prefer whichever directory ran last, which is usually the old copy.
func (c *candidate) checkNoFork(other *candidate) error {
	if c.state.ClusterID() != other.state.ClusterID() || c.state.RestoreEpoch() != other.state.RestoreEpoch() {
		return nil
	}
	relation, err := fsm.Read(c.state, func(v *fsm.View) fsm.Relation { return v.Compare(other.state.Position()) })
	if err != nil || relation != fsm.Diverged {
		return err
	}
	return errcode.Invalid.Errorf("%s and %s each hold changes that the other lacks, so one was rolled back "+
		"and then ran; empty each directory that was rolled back, and run this command again", c.home.Dir, other.home.Dir)
}

func (c *candidate) copyState(path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(c.scratch.Path(datadir.StateFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Close()); err != nil {
		return err
	}
	if err := c.openState(); err != nil {
		return err
	}
	if err := c.state.Save(io.Discard); err != nil {
		_ = c.closeState() // this copy of the state is being discarded, so an error does not matter
		return errors.New("it fails its checksums")
	}
	info, err := from.Stat()
	if err == nil {
		c.asOf = info.ModTime()
	}
	return err
}

func (c *candidate) loadSnapshot(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	latest, saved, err := raftstore.OpenLatestUnchecked(path)
	if latest == nil {
		return err
	}
	defer saved.Close()
	if latest.Index <= c.state.Applied() {
		return nil
	}
	info, err := os.Stat(filepath.Join(path, latest.ID))
	if err == nil {
		c.asOf, err = info.ModTime(), c.state.Restore(saved)
	}
	return err
}

// replay applies the log's entries, committed or not, and stops at the first corrupt entry.
func (c *candidate) replay(path string) error {
	log, err := raftstore.OpenUnchecked(path)
	if err != nil {
		return err
	}
	defer log.Close()
	last, err := log.LastIndex()
	for index := min(c.state.Applied()+1, last); err == nil && index <= last && index > 0; index++ {
		err = c.apply(log, index)
	}
	return err
}

func (c *candidate) apply(log raft.LogStore, index uint64) error {
	var l raft.Log
	if err := log.GetLog(index, &l); err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	e, err := raftnode.DecodeEntry(&l)
	if err == nil {
		_, err = c.state.Apply([]fsm.Entry{e})
	}
	if err == nil && index == c.state.Applied() {
		c.term = l.Term
		if e.Command != nil {
			c.asOf = time.UnixMilli(e.Command.NowMs)
		}
	}
	return err
}

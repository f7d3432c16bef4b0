package raftnode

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
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/raftstore"
)

// A salvage is a state that has been pieced together in a temporary directory, from a
// backup or from the files of its home. Those are only read.
type salvage struct {
	home    *directory
	scratch *directory
	asOf    time.Time
	term    uint64  // of the last entry; zero if the log was of no use
	damage  []error // what could not be used
}

func newSalvage(home *directory) (*salvage, error) {
	dir, err := os.MkdirTemp("", "tusk-rescue-")
	return &salvage{home: home, scratch: &directory{dir: dir}}, err
}

func (s *salvage) discard() error {
	return errors.Join(s.scratch.close(), os.RemoveAll(s.scratch.dir))
}

func (s *salvage) state() *fsm.Machine { return s.scratch.state }

func (s *salvage) openState() (err error) {
	if s.scratch.state, err = fsm.Open(s.scratch.path(stateFile)); err == nil {
		s.scratch.opened = []io.Closer{s.scratch.state}
	}
	return err
}

// compare orders salvages as Raft orders candidates, so the greatest of a
// majority has all that was committed.
func (s *salvage) compare(o *salvage) int {
	byTerm := 0
	if s.term != 0 && o.term != 0 {
		byTerm = cmp.Compare(s.term, o.term)
	}
	return cmp.Or(cmp.Compare(s.state().Era(), o.state().Era()), byTerm, cmp.Compare(s.state().Applied(), o.state().Applied()))
}

func (s *salvage) readBackup(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	header, snapshot, err := backup.Read(f)
	if err == nil {
		err = s.openState()
	}
	if err != nil {
		return err
	}
	s.asOf = header.Taken
	return s.state().Restore(snapshot)
}

// readCommitted takes the state or the snapshot, whichever is sound and later. Both hold only committed changes.
func (s *salvage) readCommitted() error {
	if err := s.read(stateFile, s.copyState); err != nil {
		return err
	}
	return s.read(snapshotsDir, s.loadSnapshot)
}

// read has take use one of the home's files. It works around damage, but fails for a newer format or for want of room.
func (s *salvage) read(name string, take func(path string) error) error {
	path := s.home.original(name)
	switch err := take(path); {
	case errors.Is(err, errcode.Unsupported):
		return fmt.Errorf("%s: %w", path, err)
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; set TMPDIR to a directory with room for a copy of the state", err)
	case err != nil:
		s.damage = append(s.damage, fmt.Errorf("%s: %w", path, err))
	}
	if s.state() == nil {
		return errors.Join(os.RemoveAll(s.scratch.path(stateFile)), s.openState())
	}
	return nil
}

// checkNoFork fails if the committed changes of two directories have forked. Raft's order would then prefer
// whichever ran last, which is usually the old copy.
func (s *salvage) checkNoFork(o *salvage) error {
	if s.state().ClusterID() != o.state().ClusterID() || s.state().Era() != o.state().Era() {
		return nil
	}
	relation, err := fsm.Read(s.state(), func(v *fsm.View) fsm.Relation { return v.Compare(o.state().Position()) })
	if err != nil || relation != fsm.Diverged {
		return err
	}
	return errcode.Invalid.Errorf("%s and %s each hold changes that the other lacks, so one was rolled back "+
		"and then ran; empty each directory that was rolled back, and run this command again", s.home.dir, o.home.dir)
}

func (s *salvage) copyState(path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(s.scratch.path(stateFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Close()); err != nil {
		return err
	}
	if err := s.openState(); err != nil {
		return err
	}
	if err := s.state().Save(io.Discard); err != nil {
		_ = s.scratch.close() // it is thrown away
		s.scratch.state, s.scratch.opened = nil, nil
		return errors.New("it fails its checksums")
	}
	info, err := from.Stat()
	if err == nil {
		s.asOf = info.ModTime()
	}
	return err
}

func (s *salvage) loadSnapshot(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	latest, saved, err := raftstore.SalvageSnapshot(path)
	if latest == nil {
		return err
	}
	defer saved.Close()
	if latest.Index <= s.state().Applied() {
		return nil
	}
	info, err := os.Stat(filepath.Join(path, latest.ID))
	if err == nil {
		s.asOf, err = info.ModTime(), s.state().Restore(saved)
	}
	return err
}

// replay applies the log's entries, committed or not, up to any that is damaged.
func (s *salvage) replay(path string) error {
	log, err := raftstore.Salvage(path)
	if err != nil {
		return err
	}
	defer log.Close()
	last, err := log.LastIndex()
	for index := min(s.state().Applied()+1, last); err == nil && index <= last && index > 0; index++ {
		err = s.apply(log, index)
	}
	return err
}

func (s *salvage) apply(log raft.LogStore, index uint64) error {
	var l raft.Log
	if err := log.GetLog(index, &l); err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	e, err := decodeEntry(&l)
	if err == nil {
		_, err = s.state().Apply([]fsm.Entry{e})
	}
	if err == nil && index == s.state().Applied() {
		s.term = l.Term
		if e.Command != nil {
			s.asOf = time.UnixMilli(e.Command.NowMs)
		}
	}
	return err
}

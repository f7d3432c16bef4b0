package consensus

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

	"github.com/tusk/tusk/internal/backup"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/journal"
	"github.com/tusk/tusk/namenode/internal/state"
)

// A salvage is a state that has been pieced together in a temporary folder, from a
// backup or from the files of its home. Those are only read.
type salvage struct {
	home    *folder
	scratch *folder
	asOf    time.Time
	term    uint64  // of the last entry; zero if the log was of no use
	damage  []error // what could not be used
}

func newSalvage(home *folder) (*salvage, error) {
	dir, err := os.MkdirTemp("", "tusk-rescue-")
	return &salvage{home: home, scratch: &folder{dir: dir}}, err
}

func (s *salvage) discard() error {
	return errors.Join(s.scratch.close(), os.RemoveAll(s.scratch.dir))
}

func (s *salvage) state() *state.Machine { return s.scratch.state }

func (s *salvage) openState() (err error) {
	if s.scratch.state, err = state.Open(s.scratch.path(stateFile)); err == nil {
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

// readFolder takes all that is sound of the state, the snapshot and the log. It
// works around damage, but fails for a newer format or for want of room.
func (s *salvage) readFolder() error {
	steps := []struct {
		name string
		read func(path string) error
	}{{stateFile, s.copyState}, {snapshotsDir, s.loadSnapshot}, {logFile, s.replay}}
	for _, step := range steps {
		path := s.home.original(step.name)
		err := step.read(path)
		if errors.Is(err, fault.Unsupported) {
			return fmt.Errorf("%s: %w", path, err)
		}
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			return fmt.Errorf("%w; set TMPDIR to a folder with room for a copy of the state", err)
		}
		if err != nil {
			s.damage = append(s.damage, fmt.Errorf("%s: %w", path, err))
		}
		if s.state() == nil {
			if err := errors.Join(os.RemoveAll(s.scratch.path(stateFile)), s.openState()); err != nil {
				return err
			}
		}
	}
	return nil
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
	latest, saved, err := journal.SalvageSnapshot(path)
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
	log, err := journal.Salvage(path)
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
		_, err = s.state().Apply([]state.Entry{e})
	}
	if err == nil && index == s.state().Applied() {
		s.term = l.Term
		if e.Command != nil {
			s.asOf = time.UnixMilli(e.Command.NowMs)
		}
	}
	return err
}

package raftnode

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

// Or else a rescue would do without a file that is sound.
func TestWantOfRoomIsNotTakenForDamage(t *testing.T) {
	s, err := newSalvage(&directory{dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(os.WriteFile(s.home.path(stateFile), []byte("rows"), 0o600), os.Symlink("/dev/full", s.scratch.path(stateFile)))
	if err == nil {
		err = s.readCommitted()
	}
	if err := errors.Join(err, s.discard()); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v, and as damage %v", err, s.damage)
	}
}

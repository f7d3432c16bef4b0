package restore

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tusk/tusk/namenode/internal/datadir"
)

// If a full disk were taken for corruption, recovery would skip a file that is valid.
func TestAFullDiskIsNotTakenForCorruption(t *testing.T) {
	s, err := newCandidate(&directory{Dir: datadir.Dir(t.TempDir())})
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(os.WriteFile(s.home.Path(datadir.StateFile), []byte("rows"), 0o600), os.Symlink("/dev/full", s.scratch.Path(datadir.StateFile)))
	if err == nil {
		err = s.readCommitted()
	}
	if err := errors.Join(err, s.discard()); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v, and as damage %v", err, s.skipped)
	}
}

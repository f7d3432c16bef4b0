package jobmanager

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
)

func TestASuspendedDriverKeepsItsDirectoryLongerThanAKilledOne(t *testing.T) {
	const grace = 30 * time.Second
	broke := time.Now()
	for silence, kept := range map[time.Duration]time.Duration{time.Second: grace, 40 * time.Second: 24 * time.Hour} {
		d := &driverDir{holders: 1}
		if d.abandoned(broke) {
			t.Error("a directory that is held counts as abandoned")
		}
		d.unhold(broke, broke.Add(-silence), grace)
		if d.abandoned(broke.Add(kept)) || !d.abandoned(broke.Add(kept+time.Second)) {
			t.Errorf("after %s of silence it is kept for %s, want %s", silence, d.expires.Sub(broke), kept)
		}
	}
}

func TestDriversDirectoriesAreBounded(t *testing.T) {
	manager := &Manager{driverDirs: map[string]*driverDir{}}
	admit := func(dir string) error {
		_, err := manager.admitDriverDir("alice", dir)
		return err
	}
	fresh := func() string { return "/_tusk-files-" + strings.ToLower(rand.Text()) }
	for _, dir := range []string{"/data", "/_tusk-files-a", fresh() + "/data", fresh() + "/..", "/"} {
		if admit(dir) == nil {
			t.Errorf("%s was taken for a temporary directory", dir)
		}
	}
	for range maxDriverDirs {
		if err := admit(fresh()); err != nil {
			t.Fatal(err)
		}
	}
	if err := admit(fresh()); !errors.Is(err, errcode.Limit) {
		t.Errorf("got %v", err)
	}
}

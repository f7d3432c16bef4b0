package term

import (
	"testing"
	"time"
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

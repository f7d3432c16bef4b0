package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tusk/tusk/internal/base/proc"
)

func TestAReducerThatWaitsForMapsIsNotHungButOneThatIsPausedIs(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 512")
	c.putLines(1)
	j := c.detach(`while sleep 0.2; do echo reporter:status:alive >&2; done & loop=$!; gate; kill $loop`, "/out", "mapreduce.job.reduces=2", "mapreduce.task.timeout=3000")
	var paused string
	c.await(func() error {
		s := j.status()
		if i := slices.IndexFunc(s.Attempts, func(a attemptStatus) bool { return strings.HasSuffix(a.Task, "_r_000001") }); i >= 0 {
			paused = s.Attempts[i].ID
			return c.signalTask(s.Attempts[i], syscall.SIGSTOP)
		}
		return fmt.Errorf("the job stands at %+v", s)
	})
	j.awaitStatus(func(s jobStatus) bool { return s.Counters["Job Counters"]["Failed reduce tasks"] > 0 })
	j.open()
	j.wait()
	for _, a := range j.status().Attempts {
		if (a.State == "FAILED") != (a.ID == paused) {
			t.Errorf("%s was paused, and %+v", paused, a)
		}
	}
}

// signalTask finds an attempt's process among its tasktracker's children.
func (c *cluster) signalTask(a attemptStatus, sig syscall.Signal) error {
	parent := c.node("tasktracker", a.Node).PID
	for _, p := range proc.Processes() {
		if p.Parent != parent {
			continue
		}
		if args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.ID)); strings.Contains(string(args), a.ID) {
			return syscall.Kill(p.ID, sig)
		}
	}
	return fmt.Errorf("%s has no process", a.ID)
}

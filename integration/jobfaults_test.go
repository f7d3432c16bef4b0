package integration

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tusk/tusk/integration/internal/rig"
)

func TestAJobOutlivesItsMastersAndAWorker(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "paused": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := up(t, "--namenodes 3 --jobtrackers 2 --workers 3 --block-size 512 --dead-after 5s")
			c.putLines(12)
			j, waiter := c.follow(`[ $task -lt 11 ] || gate`, "/out", "mapreduce.job.reduces=3", "mapreduce.map.speculative=false")
			j.atGate(1)
			before := j.awaitStatus(func(s jobStatus) bool { return s.Maps.Done == 11 })

			victims := []rig.Node{c.leader("namenode"), c.leader("jobtracker"), c.node("tasktracker", before.ofMap(0)[0].Node)}
			for _, n := range victims {
				check(t, n.Signal(sig))
			}
			j.atGate(2) // the standby has launched the last map again
			if sig == syscall.SIGSTOP {
				for _, n := range victims {
					check(t, n.Signal(syscall.SIGCONT))
				}
			}
			j.open()
			check(t, waiter.finish())

			j.hasEachLineOnce()
			after := j.status()
			for i := range 11 {
				old := before.ofMap(i)[0]
				if old.Node != victims[2].Name && !slices.Contains(after.ofMap(i), old) {
					t.Errorf("%+v was not kept: %+v", old, after.ofMap(i))
				}
			}
			if active := c.leader("jobtracker"); active.Name == victims[1].Name {
				t.Errorf("%s is active again", active.Name)
			}
			c.ok("tusk up")
			c.awaitTidy("/in", "/out")
			for _, pids := range j.atGate(2) {
				c.awaitGone(pids...)
			}
		})
	}
}

func TestAKilledTasktrackerLeavesNoOrphanAndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 512")
	c.putLines(2)
	j := c.detach(`[ $task = 0 ] || gate`, "/out", "mapreduce.map.maxattempts=1", "mapreduce.map.speculative=false")
	for attempt, pids := range j.atGate(1) {
		s := j.awaitStatus(func(s jobStatus) bool { return s.Maps.Done == 1 })
		if s.ofMap(1)[0].ID != attempt {
			t.Fatalf("%s is not among %+v", attempt, s.Attempts)
		}
		c.kill(c.node("tasktracker", s.ofMap(1)[0].Node))
		c.awaitGone(pids...)
	}
	j.open()
	j.wait()
	j.hasEachLineOnce()
	c.ok("tusk up")
	c.awaitTidy("/in", "/out")
}

func TestABadAttemptIsEndedAndRetriedOnAnotherNode(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 512")
	c.putLines(1)
	for i, bad := range []struct{ lines, setting, reason string }{
		{`gate & until ls DIR/attempt_* >/dev/null 2>&1; do sleep 0.05; done; kill -9 $PPID; wait`, "a=b", "signal: killed"},
		{`gate`, "mapreduce.task.timeout=3000", "no progress for 3s"},
		{`gate & until ls DIR/attempt_* >/dev/null 2>&1; do sleep 0.05; done; x=$(head -c 600000000 /dev/zero | tr '\0' x); wait`, "mapreduce.map.memory.mb=256", "its budget is 256"},
	} {
		lines := `if [ $try = 0 ]; then echo last words >&2; ` + strings.ReplaceAll(bad.lines, "DIR", `"$(dirname "$0")"`) + `; fi`
		j := c.detach(lines, fmt.Sprint("/out", i), bad.setting)
		if report := j.wait(); counter(report, "Failed map tasks") != 1 {
			t.Errorf("%s:\n%s", bad.reason, report.Stderr)
		}
		j.hasEachLineOnce()
		if tries := j.status().ofMap(0); !strings.Contains(tries[0].Reason, bad.reason) || tries[0].Node == tries[1].Node {
			t.Errorf("want a failure with %q and a retry elsewhere, got %+v", bad.reason, tries)
		}
		if log := c.ok("mrjob logs " + j.id + " m0").Stdout; !strings.Contains(log, "last words") {
			t.Errorf("the log is:\n%s", log)
		}
		for _, pids := range j.atGate(1) {
			c.awaitGone(pids...)
		}
	}
}

func TestAPausedStragglerLosesToItsCopyAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 512 --dead-after 1h")
	c.putLines(3)
	// The script prints more than the pipes and buffers hold, so its task tries to write output
	// before the script ends.
	j := c.detach(`[ $task$try != 00 ] || { gate; yes intruder | head -n 300000; }`, "/out", "mapreduce.job.reduces=0")
	j.atGate(1)
	s := j.awaitStatus(func(s jobStatus) bool { return s.Maps.Done >= 2 })

	// With its tasktracker paused, nothing can tell the straggler that it has lost.
	paused := c.node("tasktracker", s.ofMap(0)[0].Node)
	check(t, paused.Signal(syscall.SIGSTOP))
	j.wait()
	if tries := j.status().ofMap(0); len(tries) != 2 || tries[0].State != "KILLED" || !tries[1].Speculative || tries[1].State != "SUCCEEDED" {
		t.Errorf("the attempts are %+v", tries)
	}
	j.open()
	straggler := j.atGate(1)[s.ofMap(0)[0].ID]
	c.awaitGone(straggler[1]) // its script; the task itself waits for its tasktracker
	check(t, paused.Signal(syscall.SIGCONT))
	c.awaitGone(straggler...)
	j.hasEachLineOnce()
	c.awaitTidy("/in", "/out")
}

package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
)

func TestAnInterruptKillsTheJobAndSaysSo(t *testing.T) {
	t.Parallel()
	c := up(t, "--block-size 512")
	c.putLines(1)
	j, waiter := c.follow("gate", "/out")
	running := j.atGate(1)

	check(t, waiter.proc.Signal(syscall.SIGINT))
	if err := waiter.finish(); err == nil || !strings.Contains(err.Error(), j.id+" was killed") {
		t.Errorf("mrjob ended with %v", err)
	}
	for _, pids := range running {
		c.awaitGone(pids...)
	}
	if state := j.status().State; state != "KILLED" {
		t.Errorf("the job is %s", state)
	}
	c.awaitTidy("/in")
}

func TestLogsCanBeFollowedAndAJobKilledByName(t *testing.T) {
	t.Parallel()
	c := up(t, "--block-size 512")
	c.putLines(1)
	j := c.detach(`printf 'before\033[2J\n' >&2; gate; echo after >&2; sleep 600`, "/out")
	logs := c.Command(t.Context(), "mrjob", "logs", "-f", j.id)
	out, err := logs.StdoutPipe()
	check(t, err)
	check(t, logs.Start())
	lines := bufio.NewReader(out)
	expect := func(want string) {
		t.Helper()
		if got, err := lines.ReadString('\n'); !strings.HasPrefix(got, want) {
			t.Fatalf("logs printed %q (%v), want %q", got, err, want)
		}
	}

	expect("==> attempt_")
	expect("before\uFFFD[2J\n")
	j.open()
	expect("after\n")
	if got := c.ok("mrjob kill " + j.id).Stdout; got != "Killed job "+j.id+"\n" {
		t.Errorf("kill printed %q", got)
	}
	check(t, logs.Wait())
	if waited := c.run("mrjob wait " + j.id); waited.Status == 0 || !strings.Contains(waited.Stderr, "was killed") {
		t.Errorf("%+v", waited)
	}
	c.awaitTidy("/in")

	c.refused("mrjob status job_1_0001", "job_1_0001", "mrjob list")
	c.refused("mrjob kill wordcount", "wordcount", "not a job ID")
	c.refused("mrjob logs "+j.id+" m7", "m7")
}

func TestHistoryOutlivesRestartsAndWorkers(t *testing.T) {
	t.Parallel()
	c := up(t, "--block-size 512")
	c.putLines(2)
	good := c.detach(`echo "hello from $task" >&2`, "/good", "mapreduce.job.name=a\tname")
	good.wait()
	c.refused("mrjob kill "+good.id, "had ended")
	bad := c.detach(`[ $task = 0 ] || { echo "bad luck $try" >&2; exit 3; }`, "/bad")
	if failed := c.run("mrjob wait " + bad.id); failed.Status == 0 || !strings.Contains(failed.Stderr, "bad luck 3") || !strings.Contains(failed.Stderr, "/in:512+512") {
		t.Errorf("%+v", failed)
	}
	views := func() (all []string) {
		for _, line := range []string{"list", "list --json", "status " + good.id, "status --json " + bad.id, "logs " + good.id, "logs " + bad.id} {
			all = append(all, c.ok("mrjob "+line).Stdout)
		}
		return all
	}
	before := views()

	c.kill(c.nodes("")...)
	c.ok("tusk up")
	c.kill(c.nodes("tasktracker")...)
	for i, after := range views() {
		if after != before[i] {
			t.Errorf("before the restart:\n%s\nafter it:\n%s", before[i], after)
		}
	}
	var list struct{ Jobs []jobStatus }
	check(t, json.Unmarshal([]byte(before[1]), &list))
	if len(list.Jobs) != 2 || list.Jobs[0].State != "FAILED" || list.Jobs[1].Name != "a\tname" || !strings.HasSuffix(before[0], "  a name\n") {
		t.Errorf("the list is:\n%s%s", before[0], before[1])
	}
	for i, want := range map[int]string{2: "Map input records=128", 3: `"finished"`, 4: "hello from 1", 5: "bad luck 0"} {
		if !strings.Contains(before[i], want) {
			t.Errorf("want %q in:\n%s", want, before[i])
		}
	}
}

func TestAWaitingJobSaysWhy(t *testing.T) {
	t.Parallel()
	c := up(t, "--block-size 512")
	c.putLines(1)
	c.refused("mrjob jar wordcount -D mapreduce.map.memory.mb=2000000000 /in /out", "more memory than any node has", "mapreduce.map.memory.mb")

	c.kill(c.nodes("tasktracker")...)
	job := c.Command(t.Context(), "mrjob", "jar", "wordcount", "/in", "/out")
	report, err := job.StderrPipe()
	check(t, err)
	check(t, job.Start())
	var id string
	lines := bufio.NewScanner(report)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "Waiting: no workers") {
		_, _ = fmt.Sscanf(lines.Text(), "Running job: %s", &id)
	}
	if status := c.ok("mrjob status " + id).Stdout; !strings.Contains(status, "1 pending (no workers") {
		t.Errorf("the status is:\n%s", status)
	}
	c.ok("tusk up")
	rest, _ := io.ReadAll(report)
	if err := job.Wait(); err != nil {
		t.Errorf("%v: %s", err, rest)
	}
}

func TestAShortJobPassesALongOne(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	c.putLines(500)
	c.put("/bears", []byte(bears))
	long := c.detach("sleep 1", "/long", "mapreduce.input.fileinputformat.split.maxsize=128")
	long.awaitStatus(func(s jobStatus) bool { return s.Maps.Running > 0 })
	c.ok("mrjob jar wordcount /bears /short")
	if s := long.status(); s.Maps.Pending == 0 {
		t.Errorf("the short job waited for the long one: %+v", s.Maps)
	}
	c.ok("mrjob kill " + long.id)
}

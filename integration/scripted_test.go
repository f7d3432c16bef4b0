package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tusk/tusk/integration/internal/rig"
)

// A scripted job copies its input through a mapper that first runs some lines of
// shell. These see $task, the map's number, and $try, which is 0 at first. They
// may call gate, which waits until the test opens it.
type scripted struct {
	c      *cluster
	id     string
	dir    string
	output string
}

const scriptPrelude = `task=$mapreduce_task_partition
try=$(( ${mapreduce_task_attempt_id##*_} % 1000 ))
gate() {
	sleep 600 <&- >&- 2>&- &
	echo $PPID $$ $! >"$1/.$$" && mv "$1/.$$" "$1/$mapreduce_task_attempt_id"
	until [ -e "$1/open" ]; do sleep 0.05; done
}
`

// script returns a job that has not been submitted, and mrjob's arguments for it.
func (c *cluster) script(lines, output string, settings ...string) (*scripted, []string) {
	c.t.Helper()
	j := &scripted{c: c, dir: c.t.TempDir(), output: output}
	mapper := filepath.Join(j.dir, "mapper.sh")
	lines = strings.ReplaceAll(lines, "gate", "gate "+j.dir)
	check(c.t, os.WriteFile(mapper, []byte(scriptPrelude+lines+"\ncat\n"), 0o644))
	args := []string{"streaming"}
	for _, setting := range settings {
		args = append(args, "-D", setting)
	}
	return j, append(args, "-input", "/in", "-output", output, "-mapper", "sh "+mapper)
}

// detach submits a scripted job.
func (c *cluster) detach(lines, output string, settings ...string) *scripted {
	c.t.Helper()
	j, args := c.script(lines, output, settings...)
	result := c.Run(c.t.Context(), nil, "mrjob", append(args, "--detach")...)
	check(c.t, result.Err())
	j.id = strings.TrimSpace(result.Stdout)
	return j
}

// follow submits a scripted job with an mrjob that waits for it.
func (c *cluster) follow(lines, output string, settings ...string) (*scripted, *background) {
	c.t.Helper()
	j, args := c.script(lines, output, settings...)
	waiter := c.start("mrjob", args...)
	c.await(func() error {
		if j.id = regexp.MustCompile(`job_\d+_\d+`).FindString(c.ok("mrjob list").Stdout); j.id == "" {
			return fmt.Errorf("no job is listed")
		}
		return nil
	})
	return j, waiter
}

const linesPerBlock = 64

// putLines stores /in: distinct lines, in order, that fill blocks of 512 bytes.
func (c *cluster) putLines(blocks int) {
	c.t.Helper()
	var text []byte
	for i := range blocks * linesPerBlock {
		text = fmt.Appendf(text, "%07d\n", i)
	}
	c.put("/in", text)
}

// hasEachLineOnce checks the job's output against its input.
func (j *scripted) hasEachLineOnce() {
	j.c.t.Helper()
	got := strings.Fields(j.c.ok("hdfs cat " + j.output + "/_SUCCESS " + j.output + "/part-*").Stdout)
	want := strings.Fields(j.c.ok("hdfs cat /in").Stdout)
	if slices.Sort(got); !slices.Equal(got, want) {
		j.c.t.Errorf("the output has %d lines that are not the %d of the input", len(got), len(want))
	}
	if n := j.status().Counters["Map-Reduce Framework"]["Map input records"]; n != len(want) {
		j.c.t.Errorf("the maps counted %d records of %d", n, len(want))
	}
}

func (j *scripted) open() { check(j.c.t, os.WriteFile(filepath.Join(j.dir, "open"), nil, 0o644)) }

// atGate waits until n attempts have reached the gate. For each it returns the
// IDs of the task's process, the script's, and that of a child of the script.
func (j *scripted) atGate(n int) map[string][]int {
	j.c.t.Helper()
	var paths []string
	j.c.await(func() error {
		if paths, _ = filepath.Glob(filepath.Join(j.dir, "attempt_*")); len(paths) < n {
			return fmt.Errorf("%d attempts are at the gate, want %d", len(paths), n)
		}
		return nil
	})
	processes := map[string][]int{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(j.c.t, err)
		for word := range strings.FieldsSeq(string(text)) {
			pid, err := strconv.Atoi(word)
			check(j.c.t, err)
			processes[filepath.Base(path)] = append(processes[filepath.Base(path)], pid)
		}
	}
	return processes
}

func (c *cluster) awaitGone(pids ...int) {
	c.t.Helper()
	c.await(func() error {
		for _, pid := range pids {
			// An orphan stays a zombie where nothing reaps it, as in a container.
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			if syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ") {
				return fmt.Errorf("process %d still runs: %s", pid, stat)
			}
		}
		return nil
	})
}

// awaitTidy checks that the root holds just these paths, and waits until no
// tasktracker has a job's files.
func (c *cluster) awaitTidy(paths ...string) {
	c.t.Helper()
	if got := strings.Fields(c.ok("hdfs ls -C /").Stdout); !slices.Equal(got, paths) {
		c.t.Errorf("the root holds %v, want %v", got, paths)
	}
	for _, n := range c.nodes("tasktracker") {
		c.await(func() error {
			if left, _ := filepath.Glob(filepath.Join(n.Dir, "jobs", "*")); len(left) > 0 {
				return fmt.Errorf("%s still has %v", n.Name, left)
			}
			return nil
		})
	}
}

// A jobStatus is what "mrjob status --json" says.
type jobStatus struct {
	Name, State, Waiting string
	Maps, Reduces        struct{ Pending, Running, Done int }
	Counters             map[string]map[string]int
	Attempts             []attemptStatus
}

type attemptStatus struct {
	ID, Task, Node, State, Reason string
	Speculative                   bool
}

func (j *scripted) status() (s jobStatus) {
	j.c.t.Helper()
	check(j.c.t, json.Unmarshal([]byte(j.c.ok("mrjob status --json "+j.id).Stdout), &s))
	return s
}

func (j *scripted) awaitStatus(holds func(jobStatus) bool) (s jobStatus) {
	j.c.t.Helper()
	j.c.await(func() error {
		if s = j.status(); !holds(s) {
			return fmt.Errorf("the job stands at %+v", s)
		}
		return nil
	})
	return s
}

// ofMap returns the attempts of one map.
func (s jobStatus) ofMap(index int) []attemptStatus {
	return slices.DeleteFunc(slices.Clone(s.Attempts), func(a attemptStatus) bool {
		return !strings.HasSuffix(a.Task, fmt.Sprintf("_m_%06d", index))
	})
}

func (j *scripted) wait() rig.Result {
	j.c.t.Helper()
	return j.c.ok("mrjob wait " + j.id)
}

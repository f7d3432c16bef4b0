package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/base/backoff"
)

// The fault benchmarks run a job of 30 waves of maps on 8 workers, in which each map sleeps for two
// seconds. The job's time therefore shows the scheduler's behaviour, and not the machine's speed.
const (
	sleepyWorkers = 8
	sleepyWaves   = 30
	sleepyMap     = 2 * time.Second
)

// A sleepy is a cluster that is ready to run the fault benchmarks' job, whose maps only sleep and
// copy their input.
type sleepy struct {
	cluster
	input string
}

func (b *bench) sleepy(flags ...string) (sleepy, error) {
	const linesPerBlock = 64
	input, err := b.input("sleepy", func(w io.Writer) error {
		var text []byte
		for i := range sleepyWorkers * runtime.GOMAXPROCS(0) * sleepyWaves * linesPerBlock {
			text = fmt.Appendf(text, "%06d\t\n", i) // with the trailing tab that streaming adds, so that output equals input
		}
		_, err := w.Write(text)
		return err
	})
	if err != nil {
		return sleepy{}, err
	}
	c, err := b.up(append(flags, "--workers", fmt.Sprint(sleepyWorkers), "--dead-after", "3s", "--block-size", "512")...)
	if err == nil {
		err = c.run("hdfs", "put", input, "/in")
	}
	return sleepy{c, input}, err
}

// args returns mrjob's arguments for a job of sleeping maps, in which the maps on worker1 sleep
// slowdown times as long.
func (s sleepy) args(slowdown int) ([]string, error) {
	// The mapper script finds out which worker it is on from $PWD, because a task's working
	// directory is inside that of its tasktracker.
	slow, usual := float64(slowdown)*sleepyMap.Seconds(), sleepyMap.Seconds()
	script := fmt.Sprintf("case $PWD in *-worker1/*) sleep %g ;; *) sleep %g ;; esac\ncat\n", slow, usual)
	mapper := s.Work + "/mapper.sh"
	args := []string{"streaming", "-input", "/in", "-output", "/out", "-mapper", "sh " + mapper}
	return args, os.WriteFile(mapper, []byte(script), 0o644)
}

// contender returns a contender that runs a job of sleeping maps, and halfway through sends sig to
// one worker's daemons.
func (s sleepy) contender(name string, slowdown int, sig syscall.Signal) contender {
	var victims []rig.Node
	signal := func(sig syscall.Signal) {
		for _, n := range victims {
			_ = n.Signal(sig) // the daemon may have been killed already
		}
	}
	return contender{
		name: name,
		reset: func() error {
			nodes, err := s.Nodes(s.ctx, "")
			victims = slices.DeleteFunc(nodes, func(n rig.Node) bool { return n.Name != "worker1" })
			signal(syscall.SIGCONT)
			err = errors.Join(err, s.run("tusk", "up"), s.awaitHealth(true))
			if err := errors.Join(err, s.run("hdfs", "rm", "-skipTrash", "-r", "-f", "/out")); err != nil {
				return err
			}
			nodes, err = s.Nodes(s.ctx, "")
			victims = slices.DeleteFunc(nodes, func(n rig.Node) bool { return n.Name != "worker1" })
			return err
		},
		work: func() error {
			args, err := s.args(slowdown)
			if err != nil {
				return err
			}
			defer time.AfterFunc(sleepyWaves*sleepyMap/2, func() { signal(sig) }).Stop()
			return errors.Join(s.run("mrjob", args...), s.matches("/out/part-*", s.input))
		},
	}
}

// workerFaults compares a job on healthy workers with the same job when one worker is killed,
// frozen or slow.
func workerFaults(b *bench) error {
	s, err := b.sleepy()
	if err != nil {
		return err
	}
	times, err := b.race(
		s.contender("with no fault", 1, 0),
		s.contender("Job, one worker of 8 killed halfway", 1, syscall.SIGKILL),
		s.contender("Job, one worker of 8 frozen halfway", 1, syscall.SIGSTOP),
		s.contender("Job, one worker of 8 ten times slower", 10, 0),
	)
	for i := 1; i < len(times); i++ {
		b.report.atMost(times[i].name, times[i], 1.25, times[0])
	}
	return err
}

// jobtrackerFailover times the gap from the active jobtracker's death until the
// standby has launched an attempt of the job that was running.
func jobtrackerFailover(b *bench) error {
	s, err := b.sleepy("--jobtrackers", "2")
	if err != nil {
		return err
	}
	args, err := s.args(1)
	if err != nil {
		return err
	}
	submitted := s.Run(b.ctx, nil, "mrjob", append(args, "--detach")...)
	if err := submitted.Err(); err != nil {
		return err
	}
	id, gaps := strings.TrimSpace(submitted.Stdout), series{unit: "s"}
	for range b.runs {
		active, err := s.Leader(b.ctx, "jobtracker")
		err = errors.Join(err, s.run("tusk", "up"), backoff.Sleep(b.ctx, sleepyMap))
		if err := errors.Join(err, active.Signal(syscall.SIGKILL)); err != nil {
			return err
		}
		killed := time.Now()
		resumed, err := s.firstLaunchAfter(id, killed)
		if err != nil {
			return err
		}
		gaps.values = append(gaps.values, resumed.Sub(killed).Seconds())
	}
	b.report.atMost("Jobtracker fail-over", gaps, 1, limit(5, "s"))
	return errors.Join(s.run("mrjob", "wait", id), s.matches("/out/part-*", s.input))
}

func (c cluster) firstLaunchAfter(job string, since time.Time) (first time.Time, err error) {
	err = rig.Await(c.ctx, func() error {
		var status struct{ Attempts []struct{ Started time.Time } }
		result := c.Run(c.ctx, nil, "mrjob", "status", "--json", job)
		if err := errors.Join(result.Err(), json.Unmarshal([]byte(result.Stdout), &status)); err != nil {
			return err
		}
		for _, a := range status.Attempts {
			if a.Started.After(since) {
				first = a.Started
				return nil
			}
		}
		return fmt.Errorf("%s has launched nothing since the fail-over", job)
	})
	return first, err
}

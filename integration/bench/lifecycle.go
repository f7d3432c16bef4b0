package main

import (
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

func (b *bench) threeLines() (string, error) {
	return b.input("three-lines", func(w io.Writer) error {
		_, err := io.WriteString(w, "Dear Bear River\nCar Car River\nDeer Car Bear\n")
		return err
	})
}

// failover times a put that starts as the leading namenode is killed.
func failover(b *bench) error {
	input, err := b.threeLines()
	if err != nil {
		return err
	}
	c, err := b.up("--namenodes", "3", "--workers", "3")
	if err != nil {
		return err
	}
	var kill func() error
	times, err := b.race(contender{
		reset: func() error {
			if err := c.run("tusk", "up"); err != nil {
				return err
			}
			leader, err := c.Leader(b.ctx, "namenode")
			kill = func() error { return leader.Signal(syscall.SIGKILL) }
			return err
		},
		work: func() error { return errors.Join(kill(), c.run("hdfs", "put", "-f", input, "/in")) },
	})
	if err != nil {
		return err
	}
	b.report.atMost("First write after the leader's death", times[0], 1, limit(3, "s"))
	return c.matches("/in", input)
}

// firstPut times the first "hdfs put" in a new TUSK_HOME, which includes starting the cluster.
func firstPut(b *bench) error {
	input, err := b.threeLines()
	if err != nil {
		return err
	}
	var c cluster
	times, err := b.race(contender{
		reset: func() (err error) {
			if err = b.stopClusters(); err == nil {
				c, err = b.newHome()
			}
			return err
		},
		work: func() error { return c.run("hdfs", "put", input, "/in") },
	})
	if err != nil {
		return err
	}
	b.report.atMost("First put, with cluster start", times[0], 1, limit(1, "s"))
	return c.matches("/in", input)
}

// coldStart times the start of a new Tusk cluster and of a new SeaweedFS cluster, up to the first
// write, and then measures their idle memory. Both have three storage nodes, and Tusk runs its job
// daemons too.
func coldStart(b *bench) error {
	input, err := b.threeLines()
	if err != nil {
		return err
	}
	times := []series{{unit: "s"}, {name: "SeaweedFS", unit: "s"}}
	sizes := []series{{unit: "MiB"}, {name: "SeaweedFS", unit: "MiB"}}
	for range b.runs {
		for i, start := range []func(string) (time.Duration, float64, error){b.startTusk, b.startWeed} {
			syscall.Sync()
			took, size, err := start(input)
			if err != nil {
				return err
			}
			times[i].values, sizes[i].values = append(times[i].values, took.Seconds()), append(sizes[i].values, size)
		}
	}
	b.report.atMost("Cold start to first write", times[0], 1, times[1])
	b.report.atMost("Idle memory (PSS)", sizes[0], 0.5, sizes[1])
	return firstPut(b)
}

func (b *bench) startTusk(input string) (took time.Duration, idleMiB float64, err error) {
	start := time.Now()
	c, err := b.up("--workers", "3")
	if err != nil {
		return 0, 0, err
	}
	err = c.run("hdfs", "put", input, "/in")
	took = time.Since(start)

	nodes, listing := c.Nodes(b.ctx, "")
	var pids []int
	for _, n := range nodes {
		pids = append(pids, n.PID)
	}
	idleMiB, weighing := b.idlePSS(pids)
	return took, idleMiB, errors.Join(err, listing, weighing, c.matches("/in", input), b.stopClusters())
}

func (b *bench) startWeed(input string) (took time.Duration, idleMiB float64, err error) {
	weed, err := b.newServer("weed")
	if err != nil {
		return 0, 0, err
	}
	url := "http://" + weed.addr(4) + "/in"
	curl := func(args ...string) error { return b.exec("curl", append(args, "-fsS", "--noproxy", "*", url)...) }
	start := time.Now()
	if err = weed.start(); err == nil {
		err = curl("-F", "file=@"+input)
	}
	took = time.Since(start)

	pids, listing := weed.pids()
	idleMiB, weighing := b.idlePSS(pids)
	copied := weed.dir + "/copy"
	err = errors.Join(err, listing, weighing, curl("-o", copied), b.exec("cmp", input, copied))
	return took, idleMiB, errors.Join(err, weed.stop())
}

// idlePSS lets the processes go idle, and returns the sum of their proportional set sizes, in MiB.
func (b *bench) idlePSS(pids []int) (total float64, err error) {
	err = backoff.Sleep(b.ctx, 2*time.Second)
	for _, pid := range pids {
		share, failure := procMiB(pid, "smaps_rollup", "Pss")
		total, err = total+share, errors.Join(err, failure)
	}
	return total, err
}

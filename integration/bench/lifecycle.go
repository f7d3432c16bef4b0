package main

import (
	"errors"
	"io"
	"syscall"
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

// coldStart times a put into a home that does not exist yet.
func coldStart(b *bench) error {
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

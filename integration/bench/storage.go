package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/integration/internal/rig"
)

// syncedCopies copies each source to a new file and syncs it, width at a time.
func (b *bench) syncedCopies(name string, width int, sources ...string) contender {
	dir := b.path("copies")
	return contender{
		name:  name,
		reset: func() error { return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)) },
		work: func() error {
			var copies errgroup.Group
			copies.SetLimit(width)
			for i, source := range sources {
				copies.Go(func() error { return syncedCopy(source, fmt.Sprint(dir, "/", i)) })
			}
			return copies.Wait()
		},
	}
}

func syncedCopy(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}

func put(b *bench) error {
	input, err := b.words(b.size)
	if err != nil {
		return err
	}
	c, err := b.up("--workers", "3")
	if err != nil {
		return err
	}
	times, err := b.race(contender{
		reset: func() error { return errors.Join(c.run("hdfs", "rm", "-f", "/in"), c.awaitEmpty()) },
		work:  func() error { return c.run("hdfs", "put", input, "/in") },
	}, b.syncedCopies("3 parallel synced copies", 3, input, input, input))
	if err != nil {
		return err
	}
	b.report.atMost("Put, 3 synced replicas", times[0], 3, times[1])
	return errors.Join(c.matches("/in", input), c.run("hdfs", "fsck"))
}

// repair times the return to full redundancy, from a node's being declared dead.
func repair(b *bench) error {
	const deadAfter = time.Second
	input, err := b.words(b.size)
	if err != nil {
		return err
	}
	heal, plain := series{unit: "s"}, series{name: "synced copy of its blocks", unit: "s"}
	once := *b
	once.runs = 1
	for range b.runs {
		c, err := b.up("--workers", "4", "--dead-after", deadAfter.String(), "--repair-rate", "1TiB")
		if err != nil {
			return err
		}
		nodes, err := c.Nodes(b.ctx, "datanode")
		if err := errors.Join(err, c.run("hdfs", "put", input, "/in")); err != nil {
			return err
		}
		lost, err := nodes[0].Replicas()
		if err != nil {
			return err
		}
		copied, err := once.race(b.syncedCopies("", 1, lost...))
		if err != nil {
			return err
		}
		plain.values = append(plain.values, copied[0].median())

		declared := time.Now().Add(deadAfter)
		if err := errors.Join(nodes[0].Signal(syscall.SIGKILL), c.awaitHealth(false), c.awaitHealth(true)); err != nil {
			return err
		}
		heal.values = append(heal.values, time.Since(declared).Seconds())
		if err := errors.Join(c.matches("/in", input), b.stopClusters()); err != nil {
			return err
		}
	}
	b.report.atMost("Full redundancy after a death", heal, 3, plain)
	return nil
}

func (c cluster) awaitHealth(want bool) error {
	return rig.Await(c.ctx, func() error {
		if result := c.Run(c.ctx, nil, "hdfs", "fsck"); (result.Status == 0) != want {
			return fmt.Errorf("fsck still says:\n%s%s", result.Stdout, result.Stderr)
		}
		return nil
	})
}

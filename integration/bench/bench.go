package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/integration/internal/rig"
)

// A bench holds the settings, directories and report that all benchmarks share.
type bench struct {
	ctx    context.Context
	dir    string
	runs   int
	size   int64
	report report

	clusters []cluster
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// exec runs a program from the repository's root.
func (b *bench) exec(program string, args ...string) error {
	if out, err := exec.CommandContext(b.ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, out)
	}
	return nil
}

// build compiles Tusk's commands, linked statically as in a release.
func (b *bench) build() error {
	return b.exec("env", "CGO_ENABLED=0", "go", "build", "-o", b.path("bin")+"/", "./cmd/...")
}

const peersScript = "integration/peers/peers"

func (b *bench) peers(args ...string) error { return b.exec(peersScript, args...) }

// input returns the path of a generated file, making it on first use.
func (b *bench) input(name string, write func(io.Writer) error) (string, error) {
	f, err := os.OpenFile(b.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return b.path(name), nil
	}
	if err != nil {
		return "", err
	}
	return f.Name(), errors.Join(write(f), f.Sync(), f.Close())
}

func (b *bench) words(size int64) (string, error) {
	return b.input(fmt.Sprint("words-", size), func(w io.Writer) error { return gendata.Zipf(w, 1, size) })
}

// A cluster is a local Tusk cluster that is stopped and deleted at the end of its benchmark.
type cluster struct {
	*rig.Rig
	ctx context.Context
}

// newHome returns a cluster with a new TUSK_HOME and no daemon running.
func (b *bench) newHome() (cluster, error) {
	dir, err := os.MkdirTemp(b.dir, "cluster-")
	if err != nil {
		return cluster{}, err
	}
	r, err := rig.New(b.path("bin"), dir)
	b.clusters = append(b.clusters, cluster{r, b.ctx})
	return cluster{r, b.ctx}, err
}

func (b *bench) up(flags ...string) (cluster, error) {
	c, err := b.newHome()
	if err != nil {
		return c, err
	}
	return c, c.run("tusk", append([]string{"up"}, flags...)...)
}

func (b *bench) stopClusters() (err error) {
	for _, c := range b.clusters {
		down := c.Run(context.WithoutCancel(b.ctx), nil, "tusk", "down")
		err = errors.Join(err, down.Err(), os.RemoveAll(filepath.Dir(c.Home)))
	}
	b.clusters = nil
	return err
}

func (c cluster) run(program string, args ...string) error {
	return c.Run(c.ctx, nil, program, args...).Err()
}

// matches checks that the cluster's files which match a glob, concatenated, equal a local file.
func (c cluster) matches(pattern, local string) error {
	got, want := sha256.New(), sha256.New()
	cat := c.Command(c.ctx, "hdfs", "cat", pattern)
	cat.Stdout, cat.Stderr = got, os.Stderr
	f, err := os.Open(local)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := io.Copy(want, f); err != nil {
		return err
	}
	if err := cat.Run(); err != nil {
		return err
	}
	if !bytes.Equal(got.Sum(nil), want.Sum(nil)) {
		return fmt.Errorf("%s differs from %s", pattern, local)
	}
	return nil
}

// awaitEmpty waits until deleted blocks have left the disks.
func (c cluster) awaitEmpty() error {
	nodes, err := c.Nodes(c.ctx, "datanode")
	for _, n := range nodes {
		err = errors.Join(err, rig.Await(c.ctx, func() error {
			if paths, err := n.Replicas(); err != nil || len(paths) > 0 {
				return fmt.Errorf("%s still holds %d replicas: %w", n.Name, len(paths), err)
			}
			return nil
		}))
	}
	return err
}

// A contender is one way to do a benchmark's work, such as with Tusk or with DuckDB.
type contender struct {
	name  string
	reset func() error // prepares the next run, and is not timed; may be nil
	work  func() error
}

// race times each contender in turn, and repeats that b.runs times.
func (b *bench) race(contenders ...contender) ([]series, error) {
	all := make([]series, len(contenders))
	for range b.runs {
		for i, c := range contenders {
			if c.reset != nil {
				if err := c.reset(); err != nil {
					return nil, err
				}
			}
			syscall.Sync() // so that no contender pays for writing another's dirty pages
			start := time.Now()
			if err := c.work(); err != nil {
				return nil, err
			}
			all[i] = series{c.name, "s", append(all[i].values, time.Since(start).Seconds())}
		}
	}
	return all, nil
}

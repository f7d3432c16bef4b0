package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/tusk/tusk/integration/internal/rig"
)

// jarSystems holds the three systems that run a job's jar: Tusk, YARN on HDFS, and Hadoop's local runner.
type jarSystems struct {
	*bench
	tusk  cluster
	yarn  server
	hdfs  hadoopSession
	local string // the local runner's working directory, which holds its input and output
}

// besideYARN returns a benchmark that runs work with a Tusk cluster, a YARN cluster and the local runner. Each
// cluster has three datanodes, and runs three tasks for each core.
func besideYARN(work func(s jarSystems) error) func(*bench) error {
	return func(b *bench) (err error) {
		s := jarSystems{bench: b}
		hadoopHome, err := b.peersPath("hadoop-home", "3.4.2")
		if err != nil {
			return err
		}
		if s.tusk, err = b.newHome(); err != nil {
			return err
		}
		s.tusk.Env = append(s.tusk.Env, "HADOOP_HOME="+hadoopHome)
		if err := s.tusk.run("tusk", "up", "--workers", "3"); err != nil {
			return err
		}
		if s.local, err = os.MkdirTemp(b.dir, "local-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.yarn.stop(), os.RemoveAll(s.local)) }()
		if s.yarn, err = b.newServer("yarn"); err != nil {
			return err
		}
		if err := s.yarn.start(); err != nil {
			return err
		}
		if s.hdfs, err = s.yarn.hadoop(); err != nil {
			return err
		}
		defer s.hdfs.Close()
		return work(s)
	}
}

// peersPath runs a command of the peers script that prints a path, and returns that path.
func (b *bench) peersPath(args ...string) (string, error) {
	cmd := exec.CommandContext(b.ctx, peersScript, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// share gives each system the local file, under a name that is relative to the root of the system's files.
func (s jarSystems) share(file, name string) error {
	return errors.Join(s.tusk.run("hdfs", "put", file, "/"+name),
		s.peers("yarn-fs", s.yarn.dir, "-put", file, "/"+name), os.Link(file, filepath.Join(s.local, name)))
}

// runLocally runs a jar in the local runner. The working directory matters, since the local runner links a job's
// cache files into it.
func (s jarSystems) runLocally(jarAndArgs ...string) error {
	script, err := filepath.Abs(peersScript)
	if err != nil {
		return err
	}
	return s.exec("env", append([]string{"-C", s.local, script, "local-jar", "scratch"}, jarAndArgs...)...)
}

// jarTimes holds the times of one job on each system.
type jarTimes struct{ tusk, yarn, local series }

// raceJar times "hadoop jar" on each system. The function command returns the jar and its arguments, given the root
// of a system's files, and must name root+"/out" as the output.
func (s jarSystems) raceJar(runs int, command func(root string) []string) (jarTimes, error) {
	onTusk := s.tusk.job(append([]string{"jar"}, command("")...)...)
	onYARN := contender{
		name:  "YARN",
		reset: func() error { return s.hdfs.RemoveAll("/out") },
		work:  func() error { return s.peers(append([]string{"yarn-jar", s.yarn.dir}, command("")...)...) },
	}
	locally := contender{
		name: "local runner, 2 threads",
		// The local runner is timed right after YARN, so wait for YARN's application master, which outlives its job by some
		// seconds.
		reset: func() error { return errors.Join(os.RemoveAll(s.local+"/out"), rig.Await(s.ctx, s.yarnIdle)) },
		work:  func() error { return s.runLocally(command(s.local)...) },
	}
	// The first job of each cluster is not timed, because YARN's daemons are slow until they have compiled their code.
	if err := errors.Join(warm(onTusk, 1), warm(onYARN, 1), rig.Await(s.ctx, s.yarnIdle)); err != nil {
		return jarTimes{}, err
	}
	repeated := *s.bench
	repeated.runs = runs
	times, err := repeated.race(onTusk, onYARN, locally)
	if err != nil {
		return jarTimes{}, err
	}
	return jarTimes{times[0], times[1], times[2]}, nil
}

// yarnIdle returns an error while YARN runs any container.
func (s jarSystems) yarnIdle() error {
	url := "http://" + s.yarn.addr(3) + "/ws/v1/cluster/metrics"
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var page struct {
		ClusterMetrics struct{ ActiveNodes, ContainersAllocated int }
	}
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	if m := page.ClusterMetrics; m.ActiveNodes == 0 || m.ContainersAllocated > 0 {
		return fmt.Errorf("YARN has %d nodes and runs %d containers", m.ActiveNodes, m.ContainersAllocated)
	}
	return nil
}

// agree checks that the part files in a directory, concatenated, are the same bytes on all three systems.
func (s jarSystems) agree(dir string) error {
	parts, _ := filepath.Glob(s.local + dir + "/part-*") // Glob fails only on a malformed pattern
	if len(parts) == 0 {
		return fmt.Errorf("the local runner wrote no part files in %s", dir)
	}
	local, yarn, tusk := sha256.New(), sha256.New(), sha256.New()
	cat := s.tusk.Command(s.ctx, "hdfs", "cat", dir+"/part-*")
	cat.Stdout, cat.Stderr = tusk, os.Stderr
	err := errors.Join(cat.Run(), s.hdfs.catParts(yarn, dir))
	for _, part := range parts {
		err = errors.Join(err, copyFile(local, part))
	}
	switch {
	case err != nil:
		return err
	case !bytes.Equal(yarn.Sum(nil), local.Sum(nil)):
		return fmt.Errorf("%s on YARN differs from the local runner's", dir)
	case !bytes.Equal(tusk.Sum(nil), local.Sum(nil)):
		return fmt.Errorf("%s on Tusk differs from the local runner's", dir)
	}
	return nil
}

// catParts writes the part files of a directory to w, in order.
func (s hadoopSession) catParts(w io.Writer, dir string) error {
	parts, err := s.ReadDir(dir)
	for _, part := range parts {
		if err == nil && strings.HasPrefix(part.Name(), "part-") {
			err = s.cat(w, path.Join(dir, part.Name()))
		}
	}
	return err
}

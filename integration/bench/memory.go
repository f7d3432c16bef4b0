package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

// memory checks that memory does not grow with a file's size. It compares the peak resident memory
// of the client and of each kind of daemon for a large file and for a file of an eighth of that
// size.
func memory(b *bench) error {
	small, err := b.peaks(b.size / 8)
	if err != nil {
		return err
	}
	large, err := b.peaks(b.size)
	if err != nil {
		return err
	}
	for _, who := range []string{"put", "get", "namenode", "datanode", "jobtracker", "tasktracker"} {
		b.report.atMost("Peak memory, "+who, series{"", "MiB", []float64{large[who]}},
			1.5, series{"an eighth of the file", "MiB", []float64{small[who]}})
	}
	return nil
}

// peaks puts a file on a new cluster, counts its words and gets it back. It returns the peak MiB of
// the client and of each kind of daemon.
func (b *bench) peaks(size int64) (map[string]float64, error) {
	input, err := b.words(size)
	if err != nil {
		return nil, err
	}
	c, err := b.up("--workers", "3")
	if err != nil {
		return nil, err
	}
	peaks := map[string]float64{}
	if peaks["put"], err = c.watch("put", input, "/in"); err != nil {
		return nil, err
	}
	if peaks["get"], err = c.watch("get", "/in", "copy"); err != nil {
		return nil, err
	}
	nodes, err := c.Nodes(b.ctx, "")
	err = errors.Join(err, c.run("mrjob", "jar", "wordcount", "/in", "/out"))
	if err := errors.Join(err, c.matches("/in", c.Work+"/copy"), c.matches("/in", input)); err != nil {
		return nil, err
	}
	for _, n := range nodes {
		peak, err := procMiB(n.PID, "status", "VmHWM")
		if err != nil {
			return nil, err
		}
		peaks[n.Role] = max(peaks[n.Role], peak)
	}
	return peaks, b.stopClusters()
}

// watch runs an hdfs command, and returns its peak resident memory, which it samples from /proc.
// The figure that the kernel gives at exit is useless, because it includes the parent's memory at
// the fork.
func (c cluster) watch(args ...string) (peak float64, err error) {
	cmd := c.Command(c.ctx, "hdfs", args...)
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	running, exited := context.WithCancel(c.ctx)
	sampled := make(chan struct{})
	go func() {
		defer close(sampled)
		for backoff.Sleep(running, 5*time.Millisecond) == nil {
			now, _ := procMiB(cmd.Process.Pid, "status", "VmHWM") // it fails, giving 0, once the process has exited
			peak = max(peak, now)
		}
	}()
	err = cmd.Wait()
	exited()
	<-sampled
	return peak, err
}

// procMiB reads a field, in kB, from one of a process's files in /proc, and returns it in MiB.
func procMiB(pid int, file, field string) (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	m := regexp.MustCompile(`(?m)^` + field + `:\s+(\d+) kB`).FindSubmatch(text)
	if m == nil {
		return 0, errors.Join(err, fmt.Errorf("process %d has no %s", pid, field))
	}
	kB, err := strconv.ParseFloat(string(m[1]), 64)
	return kB / 1024, err
}

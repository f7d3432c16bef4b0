package integration

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobclient"
)

// memoryCap is what each process of a capped cluster may map for writing.
const memoryCap = 1 << 30

// racing reports whether the race detector is on. The detector maps far more memory than it uses,
// so such builds get no memory cap.
func racing() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// runCapped runs a command, and every process that it starts, under memoryCap. It has a timeout,
// because a command whose limit is broken might never end.
func (c *cluster) runCapped(program string, args ...string) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Minute)
	defer cancel()
	cmd := c.Command(ctx, program, args...)
	if !racing() {
		// Threads' stacks count in full, however little of them is used.
		script := fmt.Sprintf(`ulimit -s 1024 && ulimit -d %d && exec "$0" "$@"`, memoryCap>>10)
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", script}, cmd.Args...)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// upCapped starts a cluster as up does, with every daemon and task under memoryCap.
func upCapped(t *testing.T, flags string) *cluster {
	t.Helper()
	c := newHome(t)
	check(t, c.runCapped("tusk", strings.Fields(fmt.Sprint("up --port-base ", nextPortBase(t), " ", flags))...))
	capped := regexp.MustCompile(fmt.Sprintf(`Max data size +%d `, memoryCap))
	for _, n := range c.nodes("") {
		limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", n.PID))
		if check(t, err); !racing() && !capped.Match(limits) {
			t.Fatalf("%s %s is not capped:\n%s", n.Role, n.Name, limits)
		}
	}
	return c
}

// exceeds checks that err is an error that names the given limit.
func (c *cluster) exceeds(limit string, err error) {
	c.t.Helper()
	if err == nil || !strings.Contains(err.Error(), limit) {
		c.t.Errorf("got %.1000v; want a refusal that says %q", err, limit)
	}
}

func (c *cluster) jobClient() *jobclient.Client {
	c.t.Helper()
	cfg, err := c.Config()
	check(c.t, err)
	jobs, err := jobclient.Dial(cfg)
	check(c.t, err)
	c.t.Cleanup(func() { _ = jobs.Close() })
	return jobs
}

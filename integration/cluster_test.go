package integration

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/rig"
)

// A cluster wraps a rig.Rig, and fails the test when an operation fails.
type cluster struct {
	*rig.Rig
	t *testing.T
}

// newHome returns a home with nothing running. Whatever runs in it is stopped
// when the test ends.
func newHome(t *testing.T) *cluster {
	t.Helper()
	return newHomeIn(t, t.TempDir())
}

func newHomeIn(t *testing.T, dir string) *cluster {
	t.Helper()
	r, err := rig.New(bin, dir)
	check(t, err)
	r.Env = []string{"GORACE=atexit_sleep_ms=0", "TZ=UTC"}
	c := &cluster{r, t}
	t.Cleanup(func() {
		if err := r.Run(context.Background(), nil, "tusk", "down").Err(); err != nil {
			t.Error(err)
		}
		c.inspectLogs()
	})
	return c
}

// up starts a cluster with the flags of "tusk up".
func up(t *testing.T, flags string) *cluster {
	t.Helper()
	c := newHome(t)
	c.ok("tusk up --port-base " + strconv.Itoa(nextPortBase(t)) + " " + flags)
	return c
}

var (
	firstRange = rand.N(portRanges)
	usedRanges atomic.Int64
)

const portRanges = 90

// nextPortBase gives each cluster a range of ports of its own, so that a stopped daemon gets its
// address back when it restarts. A bound UDP port reserves the range against other runs of the
// tests.
func nextPortBase(t testing.TB) int {
	t.Helper()
	for range portRanges {
		base := 10000 + 100*((firstRange+int(usedRanges.Add(1)))%portRanges)
		if claim, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", base)); err == nil {
			t.Cleanup(func() { _ = claim.Close() })
			return base
		}
	}
	t.Fatal("every range of ports is taken")
	return 0
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

// inspectLogs fails the test if a daemon crashed, and shows the logs on failure.
func (c *cluster) inspectLogs() {
	logs, _ := filepath.Glob(filepath.Join(c.Home, "logs", "*"))
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		if at := crash.FindIndex(text); at != nil {
			c.t.Errorf("%s:\n%.8000s", filepath.Base(path), text[at[0]:])
		} else if c.t.Failed() {
			c.t.Logf("%s:\n%s", filepath.Base(path), text[max(0, len(text)-2000):])
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a command line whose words hold no blanks.
func (c *cluster) run(line string) rig.Result {
	// A command that hangs must fail its own test, which then stops its cluster.
	ctx, cancel := context.WithTimeout(c.t.Context(), 3*time.Minute)
	defer cancel()
	words := strings.Fields(line)
	return c.Run(ctx, nil, words[0], words[1:]...)
}

func (c *cluster) ok(line string) rig.Result {
	c.t.Helper()
	result := c.run(line)
	check(c.t, result.Err())
	return result
}

// refused checks that a command fails with a one-line message that contains each of words.
func (c *cluster) refused(line string, words ...string) {
	c.t.Helper()
	result := c.run(line)
	if result.Status == 0 || strings.Count(result.Stderr, "\n") != 1 {
		c.t.Errorf("%s: exit status %d; want a failure and one line, got:\n%s", line, result.Status, result.Stderr)
	}
	for _, word := range words {
		if !strings.Contains(result.Stderr, word) {
			c.t.Errorf("%s: the message lacks %q:\n%s", line, word, result.Stderr)
		}
	}
}

func (c *cluster) await(condition func() error) {
	c.t.Helper()
	check(c.t, rig.Await(c.t.Context(), condition))
}

func (c *cluster) client() *client.Client {
	c.t.Helper()
	cfg, err := c.Config()
	check(c.t, err)
	files, err := client.New(cfg)
	check(c.t, err)
	c.t.Cleanup(func() { _ = files.Close() })
	return files
}

func (c *cluster) writeLocal(name string, data []byte) {
	c.t.Helper()
	check(c.t, os.WriteFile(filepath.Join(c.Work, name), data, 0o644))
}

func (c *cluster) readLocal(name string) string {
	c.t.Helper()
	data, err := os.ReadFile(filepath.Join(c.Work, name))
	check(c.t, err)
	return string(data)
}

// put stores data with "hdfs put".
func (c *cluster) put(path string, data []byte) {
	c.t.Helper()
	check(c.t, c.Run(c.t.Context(), bytes.NewReader(data), "hdfs", "put", "-", path).Err())
}

// holds checks, with "hdfs cat", that the file at path has exactly the bytes in want.
func (c *cluster) holds(path string, want []byte) {
	c.t.Helper()
	if got := c.ok("hdfs cat " + path).Stdout; got != string(want) {
		c.t.Fatalf("%s has %d bytes that are not the %d written", path, len(got), len(want))
	}
}

func (c *cluster) nodes(role string) []rig.Node {
	c.t.Helper()
	nodes, err := c.Nodes(c.t.Context(), role)
	check(c.t, err)
	return nodes
}

func (c *cluster) node(role, name string) rig.Node {
	c.t.Helper()
	nodes := c.nodes(role)
	i := slices.IndexFunc(nodes, func(n rig.Node) bool { return n.Name == name })
	if i < 0 {
		c.t.Fatalf("there is no %s %s", role, name)
	}
	return nodes[i]
}

func (c *cluster) leader(role string) rig.Node {
	c.t.Helper()
	n, err := c.Leader(c.t.Context(), role)
	check(c.t, err)
	return n
}

// kill sends SIGKILL to daemons, and waits until they are down.
func (c *cluster) kill(victims ...rig.Node) {
	c.t.Helper()
	for _, n := range victims {
		check(c.t, n.Signal(syscall.SIGKILL))
	}
	c.await(func() error {
		for _, n := range c.nodes("") {
			if slices.ContainsFunc(victims, func(v rig.Node) bool { return v.PID == n.PID }) {
				return fmt.Errorf("%s %s is still up", n.Role, n.Name)
			}
		}
		return nil
	})
}

// purgeDeleted frees at once all that the superuser has deleted or replaced.
func (c *cluster) purgeDeleted() {
	c.t.Helper()
	check(c.t, c.client().PurgeDeleted(c.t.Context()))
}

// awaitReplicas waits until the datanodes' disks hold n block files in all.
func (c *cluster) awaitReplicas(n int) {
	c.t.Helper()
	datanodes := c.nodes("datanode")
	c.await(func() error {
		var all []string
		for _, node := range datanodes {
			paths, err := node.Replicas()
			if err != nil {
				return err
			}
			all = append(all, paths...)
		}
		if len(all) != n {
			return fmt.Errorf("the disks hold %d replicas, want %d: %.2000s", len(all), n, all)
		}
		return nil
	})
}

// counter returns a counter from the block that ends a job; 0 if it is absent.
func counter(job rig.Result, name string) int {
	m := regexp.MustCompile(`(?m)^\t\t` + regexp.QuoteMeta(name) + `=(\d+)$`).FindStringSubmatch(job.Stderr)
	if m == nil {
		return 0
	}
	n, _ := strconv.Atoi(m[1])
	return n
}

// ensureJobsRun makes user a superuser if this machine cannot confine tasks, where the user's jobs would be refused.
func (c *cluster) ensureJobsRun(user string) {
	c.t.Helper()
	if strings.Contains(c.run("tusk doctor").Stdout, "tasks cannot be confined") {
		c.ok("tusk group add supergroup " + user)
	}
}

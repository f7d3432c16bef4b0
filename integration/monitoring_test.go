package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/rig"
)

func TestMonitoring(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3 --workers 2 --dead-after 1m --audit")
	c.put("/in", []byte("to be or not to be\n"))
	c.ok("mrjob jar wordcount /in /out")
	for _, step := range []struct {
		name string
		run  func(*cluster)
	}{
		{"every daemon is healthy", everyDaemonIsHealthy},
		{"logs are quiet and shown by name", logsAreQuietAndShownByName},
		{"every metric that is named is served", everyMetricThatIsNamedIsServed},
		{"every protocol is audited", everyProtocolIsAudited},
		{"metrics show what is lost", metricsShowWhatIsLost}, // last, as it kills daemons
	} {
		t.Run(step.name, func(t *testing.T) { step.run(&cluster{c.Rig, t}) })
	}
}

// fetch returns the status and body of one of a daemon's pages.
func (c *cluster) fetch(n rig.Node, path string) (int, string) {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, n.HTTP+path, nil)
	check(c.t, err)
	resp, err := http.DefaultClient.Do(req)
	check(c.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(c.t, err)
	return resp.StatusCode, string(body)
}

var metricPrefix = regexp.MustCompile(`^(tusk|go|process)_`)

// scrape returns a daemon's metrics, by series.
func (c *cluster) scrape(n rig.Node) map[string]float64 {
	c.t.Helper()
	_, page := c.fetch(n, "/metrics")
	samples := map[string]float64{}
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, "#") {
			cut := strings.LastIndexByte(line, ' ')
			value, err := strconv.ParseFloat(strings.TrimSpace(line[cut+1:]), 64)
			if _, twice := samples[line[:max(cut, 0)]]; err != nil || twice || !metricPrefix.MatchString(line) {
				c.t.Fatalf("%s %s has a bad sample: %s", n.Role, n.Name, line)
			}
			samples[line[:cut]] = value
		}
	}
	return samples
}

func (c *cluster) awaitMetrics(n rig.Node, want map[string]float64) {
	c.t.Helper()
	c.await(func() error {
		samples := c.scrape(n)
		for series, value := range want {
			if got, ok := samples[series]; !ok || got != value {
				return fmt.Errorf("%s %s: %s is not %v in %v", n.Role, n.Name, series, value, samples)
			}
		}
		return nil
	})
}

func everyDaemonIsHealthy(c *cluster) {
	for _, n := range c.nodes("") {
		c.awaitMetrics(n, map[string]float64{"tusk_ready": 1})
		c.await(func() error {
			for _, path := range []string{"/healthz", "/readyz"} {
				if status, body := c.fetch(n, path); status != http.StatusOK {
					return fmt.Errorf("%s %s %s: %d %s", n.Role, n.Name, path, status, body)
				}
			}
			return nil
		})
	}
	c.awaitMetrics(c.leader("namenode"), map[string]float64{"tusk_namenode_leader": 1, `tusk_datanodes{state="live"}`: 2, "tusk_missing_blocks": 0})
	c.awaitMetrics(c.leader("jobtracker"), map[string]float64{`tusk_jobs{state="succeeded"}`: 1, "tusk_tasktrackers": 2})
}

func logsAreQuietAndShownByName(c *cluster) {
	before := c.ok("tusk logs datanode").Stdout + c.ok("tusk logs tasktracker").Stdout
	c.put("/more", []byte("more"))
	c.ok("mrjob jar wordcount /more /more.out")
	if after := c.ok("tusk logs datanode").Stdout + c.ok("tusk logs tasktracker").Stdout; after != before {
		c.t.Errorf("workers logged while all was well:\n%s", after)
	}
	both := c.ok("tusk logs worker1").Stdout
	if !strings.Contains(both, "datanode-worker1 time=") || !strings.Contains(both, "tasktracker-worker1 time=") || strings.Contains(both, "worker2") {
		c.t.Errorf("tusk logs worker1:\n%s", both)
	}
	if last := c.ok("tusk logs -n 1 jobtracker1").Stdout; strings.Count(last, "\n") != 1 || !strings.Contains(last, `msg="job ended"`) {
		c.t.Errorf("tusk logs -n 1 jobtracker1:\n%s", last)
	}
	c.refused("tusk logs worker9", `"worker9"`, "tusk status")
}

func everyMetricThatIsNamedIsServed(c *cluster) {
	served := map[string]bool{}
	for _, n := range c.nodes("") {
		for series := range c.scrape(n) {
			name, _, _ := strings.Cut(series, "{")
			served[strings.TrimSuffix(name, "_bucket")] = true
		}
	}
	for _, path := range []string{"../deploy/alerts.yml", "../docs/monitoring.md"} {
		text, err := os.ReadFile(path)
		check(c.t, err)
		names := regexp.MustCompile(`\btusk_\w+`).FindAllString(string(text), -1)
		if len(names) == 0 {
			c.t.Errorf("%s names no metric", path)
		}
		for _, name := range names {
			if !served[name] {
				c.t.Errorf("%s names %s, which is not among %s", path, name, slices.Sorted(maps.Keys(served)))
			}
		}
	}
}

func everyProtocolIsAudited(c *cluster) {
	const forgery = "/a\"}\n{\"Delete"
	follower := c.follower() // a follower forwards the caller's name and protocol to the leader
	check(c.t, c.client().Mkdir(c.t.Context(), forgery, 0o755))
	check(c.t, colinmarc(c.t, rig.Superuser, follower.Addr).Rename("/more", "/less"))
	webHDFS{c.t, follower.HTTP, "eve"}.want("DELETE /in op=DELETE", "", http.StatusForbidden, "Permission denied")
	webHDFS{c.t, follower.HTTP, "eve"}.want("GET /less op=OPEN", "", http.StatusOK, "more")

	type record struct{ Op, User, Door, Result, Path, To string }
	var records []record
	logs, _ := filepath.Glob(filepath.Join(c.Home, "logs", "audit-*"))
	for _, path := range logs {
		text, err := os.ReadFile(path)
		check(c.t, err)
		for line := range strings.Lines(string(text)) {
			var r record
			check(c.t, json.Unmarshal([]byte(line), &r))
			if records = append(records, r); !strings.Contains(line, `"peer":"127.0.0.1:`) {
				c.t.Errorf("no peer in %s", line)
			}
		}
	}
	for _, want := range []record{
		{"Mkdir", rig.Superuser, "grpc", "OK", forgery, ""},
		{"Rename", rig.Superuser, "ipc", "OK", "/more", "/less"},
		{"Delete", "eve", "webhdfs", "PERMISSION", "/in", ""},
		{"Locate", "eve", "webhdfs", "OK", "/less", ""},
	} {
		if !slices.Contains(records, want) {
			c.t.Errorf("no record %q among %q", want, records)
		}
	}
}

func metricsShowWhatIsLost(c *cluster) {
	c.ok("hdfs rm -r -skipTrash /out /more.out /less")
	datanodes, leader := c.nodes("datanode"), c.leader("namenode")
	c.kill(datanodes...)
	c.await(func() error {
		samples := c.scrape(c.leader("namenode"))
		if samples["tusk_missing_blocks"] == 0 || samples["tusk_missing_blocks"] != samples["tusk_blocks"] || samples[`tusk_datanodes{state="silent"}`] != 2 {
			return fmt.Errorf("with no datanode, the leader has %v", samples)
		}
		return nil
	})
	survivor := c.follower()
	c.kill(slices.DeleteFunc(c.nodes("namenode"), func(n rig.Node) bool { return n.Name == survivor.Name })...)
	c.awaitMetrics(survivor, map[string]float64{"tusk_namenode_leader": 0, "tusk_ready": 0})
	if status, body := c.fetch(survivor, "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "no leader") {
		c.t.Errorf("without %s and a quorum, /readyz is %d %s", leader.Name, status, body)
	}
	if status, _ := c.fetch(survivor, "/healthz"); status != http.StatusOK {
		c.t.Errorf("without a quorum, /healthz is %d", status)
	}
}

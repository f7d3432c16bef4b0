package integration

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/gendata"
)

// putWith stores a file with a number of copies, on the named worker if there is one.
func (c *cluster) putWith(path string, data []byte, copies int, worker string) {
	c.t.Helper()
	cfg, err := c.Config()
	check(c.t, err)
	cfg.Node = worker
	files, err := client.New(cfg)
	check(c.t, err)
	defer files.Close()
	w, err := files.Create(c.t.Context(), path, client.CreateOptions{Replication: copies})
	check(c.t, err)
	_, err = bytes.NewReader(data).WriteTo(w)
	check(c.t, err)
	check(c.t, w.Close())
}

func (c *cluster) names(role string) string {
	var names []string
	for _, n := range c.nodes(role) {
		names = append(names, n.Name)
	}
	return strings.Join(names, " ")
}

func (c *cluster) replicasOn(worker string) int {
	c.t.Helper()
	paths, err := c.node("datanode", worker).Replicas()
	check(c.t, err)
	return len(paths)
}

func TestADrainEndsOnlyWhenEveryBlockIsSafeElsewhere(t *testing.T) {
	t.Parallel()
	c, data := up(t, "--workers 3 --block-size 64KiB"), gendata.Bytes(1, 300_000)
	c.putWith("/alone", data, 1, "worker3")
	c.put("/thrice", data)
	w, err := c.client().Create(t.Context(), "/open", client.CreateOptions{})
	check(t, err)
	defer w.Abort()
	_, err = w.Write(data[:100])
	check(t, err)
	check(t, w.Sync())
	c.refused("tusk forget worker3", "is running", "tusk drain worker3")
	c.refused("tusk drain worker9", "no worker", "dfsadmin -report")
	c.refused("tusk drain worker1 worker2 worker3", "no other worker")
	if report := c.ok("hdfs dfsadmin -report").Stdout; strings.Count(report, "Status : Normal") != 3 {
		t.Fatalf("after a drain that was refused, the report is:\n%s", report)
	}

	drain := c.start("tusk", "drain", "worker3")
	c.await(func() error {
		if n := c.replicasOn("worker3"); n != 1 {
			return fmt.Errorf("worker3 has %d replicas, want only the open one", n)
		}
		return nil
	})
	c.putWith("/later", data, 3, "worker3")
	if report := c.ok("hdfs dfsadmin -report").Stdout; !strings.Contains(report, "Decommission in progress") {
		t.Errorf("with a block still open, the report is:\n%s", report)
	}
	check(t, w.Close())
	check(t, drain.finish())
	if said := drain.stderr.String(); !strings.Contains(said, "left; waiting for the writer of /open") || c.replicasOn("worker3") != 0 {
		t.Errorf("worker3 has %d replicas, after:\n%s", c.replicasOn("worker3"), said)
	}
	c.ok("hdfs fsck") // two copies are now all that can be asked

	c.ok("tusk forget worker3")
	c.ok("tusk up")
	if got := c.names("datanode"); got != "worker1 worker2" || strings.Contains(c.ok("hdfs dfsadmin -report").Stdout, "worker3") {
		t.Errorf("the workers are %s", got)
	}
	for _, path := range []string{"/alone", "/thrice", "/later"} {
		c.holds(path, data)
	}
	if said := c.ok("tusk drain worker1").Stderr; !strings.Contains(said, "no block will have more than 1 copy") {
		t.Errorf("the drain said: %s", said)
	}
	c.refused("tusk drain worker2", "no other worker")
	c.ok("tusk drain --cancel worker1")
	c.awaitReplicas(5 + 2*(5+5+1))
}

func TestForgettingAWorkerNamesTheFilesThatDependOnIt(t *testing.T) {
	t.Parallel()
	c, data := up(t, "--workers 3 --block-size 64KiB"), gendata.Bytes(1, 100_000)
	c.putWith("/alone", data, 1, "worker2")
	c.put("/thrice", data)
	lost := c.node("datanode", "worker2")
	c.kill(lost)
	c.await(func() error {
		if result := c.run("tusk forget worker2"); result.Status != 1 || result.Stdout != "/alone\n" || !strings.Contains(result.Stderr, "--yes") {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
	moved := regexp.MustCompile(`is now in (.*)`).FindStringSubmatch(c.ok("tusk forget worker2 --yes").Stderr)
	if h := c.fsck("/"); h.Missing != 2 || h.UnderReplicated != 0 {
		t.Errorf("fsck says %+v", h)
	}

	// The forgotten worker's disk turns up again.
	check(t, os.Rename(moved[1], lost.Dir))
	c.ok("tusk up --workers 3")
	c.awaitHealthy()
	c.holds("/alone", data)
}

func TestARebalanceFillsNewWorkersUnderItsRateLimit(t *testing.T) {
	t.Parallel()
	const blocks, size, rate = 24, 64 << 10, 512 << 10
	c, data := up(t, "--workers 2 --block-size 64KiB"), gendata.Bytes(1, blocks*size)
	c.putWith("/f", data, 2, "")
	c.ok("tusk up --workers 4")

	began := time.Now()
	said := c.ok(fmt.Sprint("tusk rebalance --rate ", rate)).Stderr
	took := time.Since(began)
	c.awaitReplicas(2 * blocks)
	counts := []int{c.replicasOn("worker1"), c.replicasOn("worker2"), c.replicasOn("worker3"), c.replicasOn("worker4")}
	if slices.Min(counts) < blocks/2-1 || slices.Max(counts) > blocks/2+1 || !strings.Contains(said, "within the threshold") {
		t.Errorf("the workers hold %v replicas, after:\n%s", counts, said)
	}
	// This is a lower bound on the time, so a slow machine cannot fail it.
	if least := time.Duration(counts[2]+counts[3]) * size * time.Second / rate; took < least {
		t.Errorf("it took %s, and the rate allows no less than %s", took, least)
	}
	c.ok("hdfs fsck --verify")
	c.holds("/f", data)
}

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/integration/internal/rig"
)

// swapDirs exchanges two directories.
func swapDirs(t *testing.T, a, b string) {
	t.Helper()
	check(t, os.Rename(a, a+".swap"))
	check(t, os.Rename(b, a))
	check(t, os.Rename(a+".swap", b))
}

// upIsRefused checks that "tusk up" fails, and says each of words.
func (c *cluster) upIsRefused(words ...string) {
	c.t.Helper()
	result := c.run("tusk up")
	for _, word := range words {
		if result.Status == 0 || !strings.Contains(result.Stderr, word) {
			c.t.Fatalf("tusk up: exit status %d; want a failure and %q in:\n%s", result.Status, word, result.Stderr)
		}
	}
}

// rolledBack returns a stopped cluster whose only namenode has an old copy of its directory, which
// knows /a. It also returns the path of the latest directory, which knows /b too.
func rolledBack(t *testing.T, flags string, data []byte) (c *cluster, namenode rig.Node, latest string) {
	c = up(t, "--block-size 64KiB "+flags)
	namenode = c.nodes("namenode")[0]
	latest = namenode.Dir + ".copy"
	c.put("/a", data)
	c.ok("tusk down")
	copyDir(t, namenode.Dir, latest)
	c.ok("tusk up")
	c.put("/b", data)
	c.ok("tusk down")
	swapDirs(t, namenode.Dir, latest)
	return c, namenode, latest
}

func TestARolledBackNamenodeIsNoticedAndDestroysNothing(t *testing.T) {
	t.Parallel()
	data := gendata.Bytes(1, 150_000)
	c, namenode, latest := rolledBack(t, "--workers 3", data)
	c.upIsRefused("has been rolled back", "tusk recover", "tusk restore")
	c.ok("tusk down")
	swapDirs(t, namenode.Dir, latest)
	c.ok("tusk up")
	c.holds("/b", data)

	// The latest directory is lost after all, and the cluster goes on from the old one.
	c.ok("tusk down")
	swapDirs(t, namenode.Dir, latest)
	c.ok("tusk recover --yes")
	c.ok("tusk up")
	c.holds("/a", data)
	c.put("/c", data)
	c.awaitReplicas(3 * 3 * 3)
}

// The datanode that saw the later history is down, so the old copy serves, and its log grows past
// the end of the lost history.
func TestARollbackIsNoticedWhenADatanodeReturns(t *testing.T) {
	t.Parallel()
	data := gendata.Bytes(1, 150_000)
	c, namenode, latest := rolledBack(t, "", data)
	worker := c.nodes("datanode")[0]
	away := worker.Dir + ".away"
	check(t, os.Rename(worker.Dir, away))
	c.ok("tusk up")
	for i := range 5 {
		c.put(fmt.Sprint("/fork", i), gendata.Bytes(2, 150_000))
	}
	c.ok("tusk down")
	swapDirs(t, worker.Dir, away)
	c.upIsRefused("has been rolled back", "worker1")

	c.ok("tusk down")
	swapDirs(t, namenode.Dir, latest)
	c.ok("tusk up")
	c.holds("/a", data)
	c.holds("/b", data)
}

func TestAClonedDatanodeIsRefusedByName(t *testing.T) {
	t.Parallel()
	c, data := up(t, "--workers 3"), gendata.Bytes(1, 1000)
	original, clone := c.node("datanode", "worker1"), c.node("datanode", "worker3")
	c.put("/before", data)
	c.ok("tusk down")
	copyDir(t, original.Dir, clone.Dir)
	c.upIsRefused("datanode worker3 has the identity of worker1", "empty the copy")

	// The original directory is newer than its copy.
	c.ok("tusk down")
	check(t, os.Rename(original.Dir, original.Dir+".away"))
	c.ok("tusk up")
	c.kill(c.node("datanode", "worker1"))
	swapDirs(t, original.Dir, original.Dir+".away")
	c.upIsRefused("datanode worker1 has the identity of worker3")

	c.ok("tusk down")
	check(t, os.RemoveAll(clone.Dir))
	c.ok("tusk up")
	c.put("/after", data)
	c.awaitReplicas(2 * 3)
}

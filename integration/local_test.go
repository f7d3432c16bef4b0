package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/net/httpserver"
)

func TestStatusKeepsItsContract(t *testing.T) {
	t.Parallel()
	c, base := newHome(t), nextPortBase(t)
	c.ok(fmt.Sprintf("tusk up --namenodes 3 --workers 2 --port-base %d", base))

	var status struct{ Nodes []map[string]json.RawMessage }
	check(t, json.Unmarshal([]byte(c.ok("tusk status --json").Stdout), &status))
	want := []string{"addr", "dir", "http", "leader", "name", "pid", "role", "up"}
	if got := slices.Sorted(maps.Keys(status.Nodes[0])); !slices.Equal(got, want) {
		t.Errorf("a node's fields are %v, want %v", got, want)
	}
	// The status does not show a leader that is slow to answer as the leader, so the test polls.
	var nodes []rig.Node
	c.await(func() error {
		nodes = c.nodes("")
		for _, role := range []string{"namenode", "jobtracker"} {
			if !slices.ContainsFunc(nodes, func(n rig.Node) bool { return n.Leader && n.Role == role }) {
				return fmt.Errorf("no %s leads", role)
			}
		}
		return nil
	})
	roles, leaders := map[string][]string{}, map[string]int{}
	for _, n := range nodes {
		roles[n.Role] = append(roles[n.Role], n.Name)
		if n.Leader {
			leaders[n.Role]++
		}
		for _, addr := range []string{n.Addr, strings.TrimPrefix(n.HTTP, "http://")} {
			if a := netip.MustParseAddrPort(addr); !a.Addr().IsLoopback() || int(a.Port()) < base || int(a.Port()) > base+99 {
				t.Errorf("%s %s listens on %s", n.Role, n.Name, addr)
			}
		}
		if _, err := os.Stat(n.Dir); err != nil || !n.Up || n.Signal(0) != nil {
			t.Errorf("%+v is not running in its directory: %v", n, err)
		}
	}
	if len(roles["namenode"]) != 3 || len(roles["datanode"]) != 2 || !slices.Equal(roles["datanode"], roles["tasktracker"]) {
		t.Errorf("the daemons are %v", roles)
	}
	if !maps.Equal(leaders, map[string]int{"namenode": 1, "jobtracker": 1}) {
		t.Errorf("the leaders are %v", leaders)
	}
	if info, err := os.Stat(filepath.Join(c.Home, "credential")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the credential is not private: %v, %v", info, err)
	}

	// With no quorum and one daemon paused, the status still lists every daemon.
	namenodes := c.nodes("namenode")
	c.kill(namenodes[0])
	check(t, namenodes[1].Signal(syscall.SIGSTOP))
	if got := c.nodes("namenode"); len(got) != 3 || got[0].Up || got[0].PID != 0 || !got[1].Up || got[1].Leader {
		t.Errorf("without a quorum the namenodes are %+v", got)
	}
}

func TestUpStartsOnlyWhatIsDownAndNeverShrinks(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2")
	c.put("/bears", []byte(bears))
	victim, before := c.node("datanode", "worker2"), c.nodes("")
	c.kill(victim)
	c.ok("hdfs ls /")
	if c.node("datanode", "worker2").Up {
		t.Error("hdfs restarted a daemon of a running cluster")
	}

	c.ok("tusk up --workers 1")
	for i, n := range c.nodes("") {
		if restarted := n.PID != before[i].PID; !n.Up || n.Addr != before[i].Addr || restarted != (before[i] == victim) {
			t.Errorf("%+v became %+v", before[i], n)
		}
	}

	c.ok("tusk up --namenodes 3 --workers 3 --block-size 1KiB")
	c.kill(c.node("namenode", "namenode1"))
	c.ok("mrjob jar wordcount /bears /out")
	c.holds("/out/part-r-00000", []byte(bearCounts))
	c.put("/small", nil)
	if got := c.ok("hdfs stat %o /small").Stdout; got != "1024\n" {
		t.Errorf("the new block size did not apply: %s", got)
	}
}

func TestDownKeepsTheDataAndAnyCommandStartsItAgain(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3 --workers 2")
	c.put("/bears", []byte(bears))
	before := c.nodes("")
	c.ok("tusk down")
	if slices.ContainsFunc(c.nodes(""), func(n rig.Node) bool { return n.Up }) {
		t.Fatal("a daemon is still up")
	}

	// Meanwhile another program takes a namenode's port.
	var squatter net.Listener
	c.await(func() (err error) {
		squatter, err = net.Listen("tcp", before[0].Addr)
		return err
	})
	defer squatter.Close()

	results := make([]rig.Result, 4)
	var commands sync.WaitGroup
	for i := range results {
		commands.Go(func() { results[i] = c.run("hdfs cat /bears") })
	}
	commands.Wait()
	starts := 0
	for _, r := range results {
		if starts += strings.Count(r.Stderr, "started the local cluster"); r.Stdout != bears {
			t.Errorf("%+v", r)
		}
	}
	if starts != 1 {
		t.Errorf("%d of the commands started the cluster", starts)
	}
}

func TestDeletedBlocksLeaveTheDisksWhenTheirRetentionEnds(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 3 --block-size 64KiB --retention 1s")
	c.refused("tusk up --retention 0", "at least 1s")
	c.ok("hdfs mkdir -p /d/e")
	c.put("/d/e/four", gendata.Bytes(1, 4<<16))
	c.put("/one", []byte(bears))
	c.awaitReplicas(3 * 5)
	c.ok("hdfs rm -r /d")
	c.awaitReplicas(3 * 1)
}

func TestANewerHomeIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	c := newHome(t)
	record, newer := filepath.Join(c.Home, "cluster.json"), `{"version": 2, "nodes": "another shape"}`
	check(t, os.MkdirAll(c.Home, 0o700))
	check(t, os.WriteFile(record, []byte(newer), 0o600))
	c.refused("tusk up", "version 2")
	c.refused("hdfs ls /", "version 2")
	if got, _ := os.ReadFile(record); string(got) != newer {
		t.Errorf("the record became %s", got)
	}
	check(t, os.Remove(record))
}

func TestDaemonsStopWhenTheirHomeIsDeleted(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	nodes := c.nodes("")
	check(t, os.RemoveAll(filepath.Join(c.Home, "run")))
	for _, n := range nodes {
		c.await(func() error {
			if _, err := httpserver.Probe(t.Context(), strings.TrimPrefix(n.HTTP, "http://")); err == nil {
				return fmt.Errorf("%s still answers", n.Role)
			}
			return nil
		})
	}
}

func TestDemoCountsAndCleansUp(t *testing.T) {
	t.Parallel()
	c, temp := newHome(t), t.TempDir()
	c.Env = append(c.Env, "TMPDIR="+temp)
	if got, want := c.ok("tusk demo").Stdout, "Car\t3\nBear\t2\nRiver\t2\nDear\t1\nDeer\t1\n"; got != want {
		t.Errorf("the demo printed %q, want %q", got, want)
	}
	c.writeLocal("own.txt", []byte("\ufeffb a b\r\n"))
	if got, want := c.ok("tusk demo own.txt").Stdout, "b\t2\na\t1\n"; got != want {
		t.Errorf("the demo of a file printed %q, want %q", got, want)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}

// The hdfs binary must start daemons and run tasks with no other beside it, and
// they must go on working when it is gone, as it is after "go run".
func TestOneBinaryWorksAlone(t *testing.T) {
	t.Parallel()
	c, alone := newHome(t), filepath.Join(t.TempDir(), "hdfs")
	if out, err := exec.Command("go", "build", "-o", alone, "../cmd/hdfs").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	c.writeLocal("input.txt", []byte(bears))
	only := *c.Rig
	only.Bin = filepath.Dir(alone)
	check(t, only.Run(t.Context(), nil, "hdfs", "put", "input.txt", "/").Err())
	check(t, os.Remove(alone))

	c.ok("mrjob jar wordcount /input.txt /out")
	c.holds("/out/part-r-00000", []byte(bearCounts))
}

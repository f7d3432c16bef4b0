package integration

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tusk/tusk/integration/internal/gendata"
)

func TestCommandsCarryOnWithoutTheLeader(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3 --workers 3 --block-size 64KiB")
	before, during := gendata.Bytes(1, 200_000), gendata.Bytes(2, 300_000)
	c.put("/before", before)
	slow := c.startPut("/during")
	slow.send(during[:100_000])

	c.kill(c.leader("namenode"))
	slow.send(during[100_000:])
	check(t, slow.finish())
	c.put("/bears", []byte(bears))
	c.ok("mrjob jar wordcount /bears /out")

	c.holds("/before", before)
	c.holds("/during", during)
	c.holds("/out/part-r-00000", []byte(bearCounts))
}

func TestCommandsCarryOnPastAFrozenLeader(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3")
	files := c.client()
	check(t, files.Mkdir(t.Context(), "/a", 0o755))

	frozen := c.leader("namenode")
	check(t, frozen.Signal(syscall.SIGSTOP))
	check(t, files.Rename(t.Context(), "/a", "/b"))
	c.ok("hdfs mv /b /c")
	check(t, frozen.Signal(syscall.SIGCONT))

	if got := c.ok("hdfs ls --namenodes " + frozen.Addr + " -C /").Stdout; got != "/c\n" {
		t.Errorf("after the old leader woke, / holds %q", got)
	}
}

// A rename that happened twice would fail, since its source is gone.
func TestRetriesAcrossFailOversHappenOnce(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3")
	files := c.client()
	var stop atomic.Bool
	var renames atomic.Int64
	var movers sync.WaitGroup
	defer movers.Wait()
	defer stop.Store(true)
	for m := range 8 {
		name := func(i int) string { return fmt.Sprintf("/mover%d-%d", m, i) }
		check(t, files.Mkdir(t.Context(), name(0), 0o755))
		movers.Go(func() {
			for i := 0; !stop.Load(); i++ {
				if err := files.Rename(t.Context(), name(i), name(i+1)); err != nil {
					t.Error(err)
					return
				}
				renames.Add(1)
			}
		})
	}
	progress := func() {
		goal := renames.Load() + 50
		c.await(func() error {
			if n := renames.Load(); n < goal && !t.Failed() {
				return fmt.Errorf("%d renames, waiting for %d", n, goal)
			}
			return nil
		})
	}
	for range 2 {
		progress()
		c.kill(c.leader("namenode"))
		progress()
		c.ok("tusk up")
	}
}

func TestEveryFileOutlivesKillingEveryDaemon(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3 --workers 3 --block-size 64KiB")
	want := map[string][]byte{"/empty": nil, "/bears": []byte(bears)}
	for i := range 5 {
		want[fmt.Sprintf("/f%d", i)] = gendata.Bytes(int64(i), i*65536+i%2)
	}
	for path, data := range want {
		c.put(path, data)
	}
	c.ok("mrjob jar wordcount /bears /out")
	c.ok("hdfs rm /f1")
	delete(want, "/f1")
	want["/out/part-r-00000"] = []byte(bearCounts)
	listing, before := c.ok("hdfs ls -R /").Stdout, c.nodes("")

	c.kill(before...)
	c.ok("tusk up")

	for i, n := range c.nodes("") {
		if !n.Up || n.Addr != before[i].Addr || n.HTTP != before[i].HTTP {
			t.Errorf("%+v came back as %+v", before[i], n)
		}
	}
	if got := c.ok("hdfs ls -R /").Stdout; got != listing {
		t.Errorf("the listing changed from\n%s\nto\n%s", listing, got)
	}
	for path, data := range want {
		c.holds(path, data)
	}
	c.ok("mrjob jar wordcount /bears /again")
	c.holds("/again/part-r-00000", []byte(bearCounts))
}

func TestAWipedNamenodeRejoinsAndStartsNoCluster(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3")
	c.put("/bears", []byte(bears))
	for _, name := range []string{"namenode1", "namenode2"} {
		n := c.node("namenode", name)
		c.kill(n)
		check(t, os.RemoveAll(n.Dir))
		c.ok("tusk up")
	}
	// The two that were wiped are now the majority.
	c.kill(c.node("namenode", "namenode3"))
	c.holds("/bears", []byte(bears))
}

package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/integration/internal/rig"
)

// repeat runs step again and again until stop is called, and fails the test if
// it ever fails. Calling stop waits for a step that began afterwards.
func (c *cluster) repeat(step func(i int) error) (stop func()) {
	var stopping atomic.Bool
	var runner sync.WaitGroup
	runner.Go(func() {
		for i, last := 0, false; !last; i++ {
			last = stopping.Load()
			if err := step(i); err != nil {
				c.t.Errorf("step %d: %v", i, err)
				return
			}
		}
	})
	return func() {
		stopping.Store(true)
		runner.Wait()
	}
}

// useFiles keeps up a stream of calls, and a file that stays open throughout.
func (c *cluster) useFiles(copies int) (stop func()) {
	files, ctx, data := c.client(), c.t.Context(), gendata.Bytes(1, 70_000)
	name := func(suffix string) string { return fmt.Sprint("/", copies, suffix) }
	log, err := files.Create(ctx, name("log"), client.CreateOptions{Replication: copies})
	check(c.t, err)
	var logged []byte
	end := c.repeat(func(i int) error {
		w, err := files.Create(ctx, name("new"), client.CreateOptions{Replication: copies})
		if err != nil {
			return err
		}
		line := fmt.Appendln(nil, i)
		logged = append(logged, line...)
		_, err1 := w.Write(data)
		_, err2 := log.Write(line)
		if err := errors.Join(err1, err2, w.Close(), log.Sync(), files.Rename(ctx, name("new"), name("old"))); err != nil {
			return err
		}
		r, err := files.Open(ctx, name("old"))
		if err != nil {
			return err
		}
		defer r.Close()
		if got, err := io.ReadAll(r); !bytes.Equal(got, data) {
			return errors.Join(errors.New("the wrong bytes were read"), err)
		}
		return nil
	})
	return sync.OnceFunc(func() {
		end()
		if err := log.Close(); err != nil {
			c.t.Error(err)
		} else if got := c.run("hdfs cat " + name("log")).Stdout; got != string(logged) {
			c.t.Errorf("the log has %d bytes that are not the %d written", len(got), len(logged))
		}
	})
}

func (c *cluster) terminate(n rig.Node) {
	c.t.Helper()
	check(c.t, n.Signal(syscall.SIGTERM))
	c.awaitGone(n.PID)
}

func TestARollingRestartFailsNoCallAndNoJob(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3 --jobtrackers 2 --workers 3 --block-size 64KiB")
	c.put("/bears", []byte(bears))
	defer c.useFiles(1)()
	defer c.useFiles(3)()
	defer c.repeat(func(int) error {
		job := c.run("mrjob jar wordcount --overwrite /bears /out")
		if got := c.run("hdfs cat /out/part-r-00000").Stdout; got != bearCounts {
			return fmt.Errorf("the counts are %q: %s", got, job.Stderr)
		}
		return job.Err()
	})()

	for _, n := range c.nodes("") {
		c.terminate(n)
		c.ok("tusk up")
	}
}

func TestATerminatedTasktrackerFinishesItsTasksAndTakesNoMore(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 512")
	c.putLines(2)
	j := c.detach("gate", "/out", "mapreduce.map.speculative=false", "mapreduce.job.reduce.slowstart.completedmaps=1")
	j.atGate(2)
	leaving := c.node("tasktracker", j.status().ofMap(0)[0].Node)
	check(t, leaving.Signal(syscall.SIGTERM))
	c.await(func() error {
		if !strings.Contains(c.ok("tusk logs jobtracker").Stdout, "tasktracker is leaving") {
			return errors.New("the jobtracker has not been told")
		}
		return nil
	})
	j.open()
	j.wait()
	c.awaitGone(leaving.PID)
	j.hasEachLineOnce()
	attempts := j.status().Attempts
	for _, a := range attempts {
		if len(attempts) != 3 || strings.Contains(a.Task, "_r_") && a.Node == leaving.Name {
			t.Fatalf("with %s leaving, the attempts were %+v", leaving.Name, attempts)
		}
	}
}

func TestNamenodesComeAndGoWhileTheClusterServes(t *testing.T) {
	t.Parallel()
	c := up(t, "--block-size 64KiB")
	c.put("/bears", []byte(bears))
	stop := c.useFiles(3)
	defer stop()
	c.ok("tusk up --namenodes 3 --workers 3")
	stop()
	c.awaitHealthy()
	if holders := c.holders("/bears"); len(holders) != 3 {
		t.Errorf("the file from before has %d copies", len(holders))
	}

	check(t, c.client().RemoveAll(t.Context(), "/3log"))
	defer c.useFiles(3)()
	c.refused("tusk remove-namenode namenode9", "only namenode1, namenode2, namenode3")
	replaced := c.node("namenode", "namenode2")
	c.terminate(replaced)
	check(t, os.RemoveAll(replaced.Dir))
	c.ok("tusk up")
	c.ok("tusk remove-namenode namenode1")
	c.ok("tusk up")
	if got := c.names("namenode"); got != "namenode2 namenode3" {
		t.Errorf("the namenodes are %s", got)
	}
	c.ok("mrjob jar wordcount /bears /out")
	c.holds("/out/part-r-00000", []byte(bearCounts))
}

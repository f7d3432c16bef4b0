package jobtracker_test

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/examples/wordcount"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobclient"
)

// A driver is a connection with one temporary directory.
type driver struct {
	*jobclient.DriverDir
	conn *jobclient.Client
}

func (c *cluster) startDriver() driver {
	conn := c.dialJobs(credential, c.cfg.User)
	d := driver{must(conn.CreateDriverDir(c.t.Context(), "/")), conn}
	c.t.Cleanup(func() {
		d.kill()
		d.Release(context.Background()) // the call fails, and only stops the heartbeats
	})
	return d
}

// kill breaks the driver's connections, which is all that the cluster sees of a kill.
func (d driver) kill() { _ = d.conn.Close() }

func (c *cluster) exists(path string) bool {
	_, err := c.files.Stat(c.t.Context(), path)
	if !errors.Is(err, fs.ErrNotExist) {
		c.check(err)
	}
	return err == nil
}

func (c *cluster) awaitRemoval(d driver) {
	c.t.Helper()
	c.await(d.Path+" is removed", func() bool { return !c.exists(d.Path) })
}

func TestADirectoryLastsAsLongAsItsDriverOrItsJobs(t *testing.T) {
	c := newCluster(t, 0)
	live, idle, busy, unseen := c.startDriver(), c.startDriver(), c.startDriver(), c.startDriver()
	if mode := must(c.files.Stat(t.Context(), live.Path)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the directory has the mode %v", mode)
	}
	c.put(idle.Path+"/upload", "half")
	c.put(busy.Path+"/in", "a")
	run := c.submit(wordcount.Job, busy.Path+"/in", "/out") // it waits for a worker
	busy.kill()
	idle.kill()
	c.stop["jobtracker"]()
	unseen.kill()
	c.startJobtracker()

	c.awaitRemoval(idle)
	c.awaitRemoval(unseen)
	c.startTasktracker("worker0")
	c.expect(run, "/out", map[string]string{"part-r-00000": "a\t1\n"})
	c.awaitRemoval(busy)
	if !c.exists(live.Path) {
		t.Fatal("a live driver lost its directory")
	}
	live.kill()
	c.awaitRemoval(live)
}

func TestADriversDirectoryNeedsItsUsersPermission(t *testing.T) {
	c := newCluster(t, 0)
	bob := c.dialJobs(credential, "bob")
	defer bob.Close()
	c.check(c.files.Mkdir(t.Context(), "/private", 0o755))
	if _, err := bob.CreateDriverDir(t.Context(), "/private"); !errors.Is(err, errcode.Permission) {
		t.Errorf("got %v", err)
	}
}

// drive runs a driver that has the word count job.
func (c *cluster) drive(drive func(context.Context, *mr.Driver) error) error {
	p := &mr.Program{Name: "driver", Jobs: []*mr.Job{wordcount.Job}, Drive: drive}
	connect := func(context.Context) (client.Config, error) { return c.cfg, nil }
	return p.Run(c.t.Context(), mr.Invocation{Connect: connect})
}

func TestADriverThatLostItsScratchRunsNoMoreJobs(t *testing.T) {
	c := newCluster(t, 1)
	c.put("/in", "a")
	err := c.drive(func(ctx context.Context, d *mr.Driver) error {
		opts := mr.Options{Inputs: []string{"/in"}, Output: "/out"}
		scratch := must(d.Scratch(ctx, opts))
		c.check(c.files.RemoveAll(ctx, scratch))
		opts.Output = scratch + "/second"
		_, err := d.Run(ctx, wordcount.Job, opts)
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "was removed") {
		t.Errorf("got %v", err)
	}
	c.expectTidy("in")
}

func TestJobsLeaveNothingToUndelete(t *testing.T) {
	c := newCluster(t, 1)
	c.put("/in", "a")
	c.check(c.drive(func(ctx context.Context, d *mr.Driver) error {
		last := mr.Options{Inputs: []string{"/in"}, Output: "/out", Data: map[string][]byte{"side": []byte("data")}}
		first := last
		first.Output = must(d.Scratch(ctx, last)) + "/first"
		last.Inputs = []string{first.Output}
		_, firstErr := d.Run(ctx, wordcount.Job, first)
		_, lastErr := d.Run(ctx, wordcount.Job, last)
		return errors.Join(firstErr, lastErr)
	}))
	if _, err := c.wait(c.submit(panics, "/in", "/failed", "mapreduce.map.maxattempts=2")); err == nil {
		t.Error("the job that panics succeeded")
	}
	refused := mr.Options{Inputs: []string{"/missing"}, Output: "/refused", Data: map[string][]byte{"side": nil}}
	if _, err := c.jobs.Submit(t.Context(), wordcount.Job, refused); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a job without its input got %v", err)
	}
	c.expectTidy("in", "out")

	c.check(c.files.RemoveAll(t.Context(), "/in")) // a user's deletion is retained
	var retained []string
	for d, err := range c.files.ListDeleted(t.Context(), "/") {
		c.check(err)
		retained = append(retained, d.Info.Path())
	}
	if !slices.Equal(retained, []string{"/in"}) {
		t.Errorf("the cluster retains %q", retained)
	}
}

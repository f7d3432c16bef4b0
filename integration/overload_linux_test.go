package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/proto/jobpb"
)

var givenUp = regexp.MustCompile(`.*(datanode is dead|tasktracker lost|lost the jobtracker|epoch=2\b).*`)

// lostNobody checks that every daemon is up, and that no daemon has declared another dead.
func (c *cluster) lostNobody() {
	c.t.Helper()
	for _, n := range c.nodes("") {
		if !n.Up {
			c.t.Errorf("%s %s is down", n.Role, n.Name)
		}
	}
	logs, err := filepath.Glob(filepath.Join(c.Home, "logs", "*"))
	check(c.t, err)
	for _, path := range logs {
		text, err := os.ReadFile(path)
		check(c.t, err)
		if line := givenUp.Find(text); line != nil {
			c.t.Errorf("%s: %s", filepath.Base(path), line)
		}
	}
}

// crowd is the number of clients, and of jobs. It is lower under the race detector, which makes
// each cost ten times as much.
func crowd() int {
	if racing() {
		return 100
	}
	return 1000
}

// together makes n calls at once.
func together(n int, call func(i int) error) error {
	var calls errgroup.Group
	for i := range n {
		calls.Go(func() error { return call(i) })
	}
	return calls.Wait()
}

// TestOverload does not run in parallel with other tests, because it uses the whole machine.
func TestOverload(t *testing.T) {
	shared := upCapped(t, "--namenodes 3 --jobtrackers 2 --workers 2 --dead-after 5s")
	for _, load := range []struct {
		name string
		run  func(*cluster)
	}{
		{"clients", (*cluster).servesAThousandClients},
		{"readers", (*cluster).outlastsSlowReaders},
		{"jobs", (*cluster).queuesAThousandJobs},
		{"log", (*cluster).bearsAFloodedLog},
		{"counters", (*cluster).refusesAFloodOfCounters},
	} {
		t.Run(load.name, func(t *testing.T) {
			c := &cluster{shared.Rig, t}
			c.ok("hdfs rm -f /in")
			load.run(c)
			c.lostNobody()
		})
	}
}

func (c *cluster) servesAThousandClients() {
	ctx := c.t.Context()
	cfg, err := c.Config()
	check(c.t, err)
	check(c.t, together(crowd(), func(i int) error {
		files, err := client.New(cfg)
		if err != nil {
			return err
		}
		defer files.Close()
		path, data := fmt.Sprint("/crowd/", i), gendata.Bytes(int64(i), 4<<10)
		w, err := files.Create(ctx, path, client.CreateOptions{Parents: true})
		if err != nil {
			return err
		}
		_, _ = w.Write(data) // Close returns its error
		if err := w.Close(); err != nil {
			return err
		}
		got, err := files.ReadFile(ctx, path)
		if err == nil && !bytes.Equal(got, data) {
			err = fmt.Errorf("%s has other bytes than were written", path)
		}
		return err
	}))
	c.ok("hdfs fsck /crowd")
}

// stall asks a daemon for a page, and reads only the status.
func (c *cluster) stall(base, page string) (status int, _ net.Conn) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(base, "http://"))
	check(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	check(c.t, conn.(*net.TCPConn).SetReadBuffer(4<<10))
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", page)
	_, err = fmt.Fscanf(conn, "HTTP/1.1 %d", &status)
	check(c.t, err)
	return status, conn
}

func (c *cluster) outlastsSlowReaders() {
	data := gendata.Bytes(1, 32<<20) // more than sockets hold
	c.put("/large", data)

	// Tusk's own client would use a short-circuit read, and so would hold no connection to a
	// datanode.
	files := colinmarc(c.t, rig.Superuser, c.leader("namenode").Addr)
	_, err := files.ServerDefaults() // its readers would race to fetch them
	check(c.t, err)
	readers := make([]io.ReadCloser, 100)
	check(c.t, together(len(readers), func(i int) (err error) {
		if readers[i], err = files.Open("/large"); err == nil {
			_, err = io.ReadFull(readers[i], make([]byte, 1))
		}
		return err
	}))
	transfers := 0
	for _, n := range c.nodes("datanode") {
		transfers += int(c.scrape(n)["tusk_datanode_transfers"])
	}
	if transfers < len(readers) {
		c.t.Errorf("only %d transfers have stalled", transfers)
	}
	const download = "/files/large?download"
	console := c.leader("jobtracker").HTTP
	var stalled []io.Closer
	for i := range 70 {
		status, conn := c.stall(console, download)
		stalled = append(stalled, conn)
		if want := map[bool]int{true: http.StatusOK, false: http.StatusServiceUnavailable}[i < 64]; status != want {
			c.t.Errorf("download %d got status %d, want %d", i, status, want)
		}
	}

	c.put("/meanwhile", []byte(bears))
	c.holds("/meanwhile", []byte(bears))
	rest, err := io.ReadAll(readers[0])
	if err != nil || !bytes.Equal(rest, data[1:]) {
		c.t.Errorf("a reader that had stalled got %d bytes: %v", len(rest), err)
	}

	for _, r := range readers {
		check(c.t, r.Close())
	}
	for _, conn := range stalled {
		check(c.t, conn.Close())
	}
	c.await(func() error {
		status, conn := c.stall(console, download)
		if check(c.t, conn.Close()); status != http.StatusOK {
			return fmt.Errorf("a download gets status %d", status)
		}
		return nil
	})
}

func (c *cluster) queuesAThousandJobs() {
	ctx, jobs := c.t.Context(), c.jobClient()
	c.put("/bears", []byte(bears))
	submit := func(i int) (string, error) {
		job, err := jobs.Submit(ctx, &jobpb.JobSpec{Name: "wordcount", Inputs: []string{"/bears"}, Output: fmt.Sprint("/counts/", i)})
		return job.GetJobId(), err
	}
	release := c.takeEverySlot()
	ids := make([]string, crowd()-1) // and the one that has the slots
	check(c.t, together(len(ids), func(i int) (err error) {
		ids[i], err = submit(i)
		return err
	}))
	if !racing() {
		_, err := submit(len(ids))
		c.exceeds("1000 jobs running", err)
	}
	if listed := strings.Count(c.ok("mrjob list").Stdout, "RUNNING"); listed != crowd() {
		c.t.Errorf("%d jobs are listed as running", listed)
	}

	const spared = 20 // running all of the jobs would take long, and prove no more
	check(c.t, together(len(ids)-spared, func(i int) error { return jobs.Kill(ctx, ids[spared+i]) }))
	release()
	later, err := submit(spared)
	check(c.t, err)
	ids[spared] = later
	check(c.t, together(spared+1, func(i int) error { return jobs.Watch(ctx, ids[i], func(*jobpb.JobStatus) {}) }))
	want := c.ok("hdfs cat /counts/0/part-r-00000").Stdout
	if got := c.ok("hdfs cat /counts/*/part-r-00000").Stdout; want == "" || got != strings.Repeat(want, spared+1) {
		c.t.Errorf("the jobs wrote:\n%.1000s", got)
	}
}

// takeEverySlot runs a job whose one map on each worker has all of its memory.
func (c *cluster) takeEverySlot() (release func()) {
	c.putLines(1)
	_, args := c.script("", "/none", "mapreduce.map.memory.mb=2000000000")
	largest := regexp.MustCompile(`the largest offers (\d+) MiB`).FindStringSubmatch(c.Run(c.t.Context(), nil, "mrjob", args...).Stderr)
	if largest == nil {
		c.t.Fatal("a task larger than any worker was not refused")
	}
	j := c.detach("gate", "/held", "mapreduce.map.memory.mb="+largest[1], "mapreduce.job.maps=2")
	j.atGate(2)
	return func() {
		j.open()
		j.wait()
	}
}

func (c *cluster) bearsAFloodedLog() {
	c.putLines(1)
	j := c.detach("yes flood >&2 & flood=$!; gate; kill $flood; wait $flood; echo last words >&2", "/logged")
	j.atGate(1)
	c.await(func() error {
		segments, _ := filepath.Glob(filepath.Join(c.Home, "*", "*", "jobs", j.id, "*", "log.??*"))
		if len(segments) == 0 {
			return errors.New("the task has yet to print 10 MiB")
		}
		return nil
	})
	for range 5 {
		if shown := c.ok("mrjob logs " + j.id).Stdout; !strings.Contains(shown, "flood\n") || len(shown) > 8<<20 {
			c.t.Errorf("in the flood, the log is %d bytes: %.200q", len(shown), shown)
		}
	}
	j.open()
	j.wait()
	j.hasEachLineOnce()
	if kept := c.ok("mrjob logs " + j.id).Stdout; !strings.HasSuffix(kept, "last words\n") || len(kept) > 65<<10 {
		c.t.Errorf("afterwards the log is %d bytes, and ends %q", len(kept), kept[max(len(kept)-50, 0):])
	}
}

func (c *cluster) refusesAFloodOfCounters() {
	c.putLines(1)
	one := c.detach("yes reporter:counter:g,n,1 | head -n 300000 >&2", "/counted")
	if n := counter(one.wait(), "n"); n != 300_000 {
		c.t.Errorf("the counter is at %d", n)
	}
	_, endless := c.script(`awk 'BEGIN { for (;;) print "reporter:counter:g,n" i++ ",1" }' >&2`, "/uncounted", "mapreduce.map.maxattempts=1")
	c.exceeds("limit of 120 counters", c.runCapped("mrjob", endless...))
}

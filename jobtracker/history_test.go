package jobtracker_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/examples/wordcount"
	"github.com/tusk/tusk/internal/mapred/counters"
	"github.com/tusk/tusk/jobtracker"
	"github.com/tusk/tusk/proto/fspb"
)

func TestOnlyTheLastJobsAreKept(t *testing.T) {
	c := newCluster(t, 1)
	c.stop["jobtracker"]()
	c.start("jobtracker", func(ctx context.Context, dir string, http net.Listener, log *slog.Logger) error {
		return jobtracker.Run(ctx, jobtracker.Config{
			Name: "jobtracker", Dir: dir, Listener: c.listen(), HTTP: http, Namenodes: c.cfg.Namenodes, Credential: credential, Log: log, KeepJobs: 2,
		})
	})
	c.put("/in", rivers)
	var runs []*mr.Run
	for range 3 {
		runs = append(runs, c.submit(wordcount.Job, "/in", "/out"))
		c.expect(runs[len(runs)-1], "/out", riverCounts)
	}

	want, store := fmt.Sprintf("history/%s/00000000 history/%s/00000000 job/%[1]s job/%[2]s", runs[1].ID(), runs[2].ID()), c.store()
	c.await("the records are "+want, func() bool {
		var keys []string
		for _, record := range must(store.ListRecords(t.Context(), &fspb.ListRecordsRequest{})).GetRecords() {
			keys = append(keys, record.GetKey())
		}
		return strings.Join(keys, " ") == want
	})
	if _, err := c.wait(runs[0]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the first job: %v", err)
	}
}

func TestAResumedJobKeepsItsSplits(t *testing.T) {
	c := newCluster(t, 1)
	text, want := prose(3*blockSize, 2)
	c.put("/in/a", text)
	run, g := c.hold("mapreduce.job.reduces=2")
	c.await("a reducer has started", func() bool { return len(c.local("worker0/jobs/*/*_r_*")) > 0 })
	c.stop["jobtracker"]()
	c.await("the task and its child are gone", g.deserted)
	c.put("/in/latecomer", rivers)
	c.open(g)
	c.startJobtracker()
	expectCounters(t, c.expect(run, "/out", want), counters.Set{counters.BytesRead: int64(len(text))})
}

func TestAResumedJobWhoseCommittedOutputIsGoneFails(t *testing.T) {
	c := newCluster(t, 1)
	text, _ := prose(2*blockSize, 1)
	c.put("/in", text)
	run, g := c.hold("mapreduce.job.reduces=0")
	c.await("a map is committed", func() bool { return len(must(c.files.Glob(t.Context(), "/_job*/staged/*"))) > 0 })
	c.stop["jobtracker"]()
	c.check(c.files.RemoveAll(t.Context(), must(c.files.Glob(t.Context(), "/_job*"))[0].Path()))
	c.open(g)
	c.startJobtracker()
	c.expectFailure(run, "was removed while the job ran")
	c.expectTidy("in")
}

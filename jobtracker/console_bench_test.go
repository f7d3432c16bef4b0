package jobtracker_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

// measure times a page, as HTML and as JSON, and reports its size.
func (v *visitor) measure(b *testing.B, name, page string) {
	for _, format := range []string{"html", "json"} {
		b.Run(name+"/"+format, func(b *testing.B) {
			size := 0
			for b.Loop() {
				size = len(v.get(page+"&format="+format, http.StatusOK).body)
			}
			b.ReportMetric(float64(size)/1024, "KiB/page")
		})
	}
}

func BenchmarkConsoleDirectory(b *testing.B) {
	c := startCluster(b, 0)
	v := c.guest()
	for _, entries := range []int{1000, 100_000} {
		dir := fmt.Sprint("/", entries)
		var makers errgroup.Group
		makers.SetLimit(256)
		for i := range entries {
			makers.Go(func() error { return c.files.MkdirAll(b.Context(), fmt.Sprintf("%s/part-%06d", dir, i), 0o755) })
		}
		c.check(makers.Wait())
		v.measure(b, fmt.Sprint("entries=", entries), fmt.Sprintf("/files%s?after=part-%06d", dir, entries/2))
	}
}

// BenchmarkConsoleJob measures the pages of real jobs, whose tasks run on fake tasktrackers.
func BenchmarkConsoleJob(b *testing.B) {
	c := startCluster(b, 0)
	for i := range 20 {
		c.pretend(fmt.Sprint("worker", i))
	}
	v := c.signedIn("alice")
	for _, maps := range []int{500, 50_000} {
		c.put("/in", strings.Repeat("\n", maps))
		run := c.submit(uncombined, "/in", "/out", "mapreduce.input.fileinputformat.split.maxsize=1")
		page := "/jobs/" + run.ID() + "?"
		c.await("the maps are done", func() bool { return fetch[jobPage](v, page).Maps.Done == maps })
		v.measure(b, fmt.Sprint("running/tasks=", maps), page)
		c.check(run.Kill(b.Context()))
		v.measure(b, fmt.Sprint("ended/tasks=", maps), page)
	}
}

// pretend connects a fake tasktracker whose maps succeed at once, and whose reducers never end.
func (c *cluster) pretend(name string) {
	found := must(c.store().FindJobtracker(c.t.Context(), &fspb.FindJobtrackerRequest{}))
	pool := rpc.NewPool(credential)
	ctx, cancel := context.WithCancel(context.Background())
	stream := must(jobpb.NewTrackerServiceClient(must(pool.Get(found.GetJobtracker().GetAddr()))).Work(ctx))
	hello := &jobpb.Hello{Name: name, Rack: "/default-rack", Addr: name, Slots: 8, MemoryMib: 1 << 20, Epoch: found.GetEpoch()}
	c.check(stream.Send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Hello{Hello: hello}}))

	var worker sync.WaitGroup
	worker.Go(func() {
		for order, err := stream.Recv(); err == nil; order, err = stream.Recv() {
			if launched := order.GetLaunch(); launched.GetSplit() != nil {
				done := &jobpb.TaskReport{News: &jobpb.TaskReport_Result{Result: &jobpb.TaskResult{}}}
				// Recv reports a broken stream.
				_ = stream.Send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Report{Report: &jobpb.AttemptReport{AttemptId: launched.GetAttemptId(), Report: done}}})
			}
		}
	})
	c.t.Cleanup(func() {
		cancel()
		worker.Wait()
		_ = pool.Close()
	})
}

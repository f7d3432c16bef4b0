package fsm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func acquisition(name string, expired uint64) *fsmpb.AcquireJobLease {
	return &fsmpb.AcquireJobLease{Jobtracker: &fspb.Jobtracker{Name: name}, ExpiredEpoch: expired}
}

func jobFixture(t *testing.T, paths string) *fixture {
	f := newFixture(t)
	equal(t, f.do(acquisition("a", 0)).Epoch, 1)
	f.make(paths)
	return f
}

func commit(attempt, task string) *fspb.CommitTaskRequest {
	return &fspb.CommitTaskRequest{Epoch: 1, AttemptDir: attempt, StagedDir: "/staged", Record: &fspb.Record{Key: task}}
}

func publish(output string, overwrite bool) *fspb.PublishOutputRequest {
	return &fspb.PublishOutputRequest{Epoch: 1, StagedDir: "/staged", Output: output, Overwrite: overwrite, Record: &fspb.Record{Key: "done"}}
}

func (f *fixture) keys(prefix, after string) string {
	page := readView(f, func(v *View) *fspb.ListRecordsResponse {
		return v.ListRecords(&fspb.ListRecordsRequest{Prefix: prefix, After: after})
	})
	var keys []string
	for _, r := range page.Records {
		keys = append(keys, r.Key)
	}
	return fmt.Sprint(keys, page.More)
}

func TestOldEpochIsFenced(t *testing.T) {
	f := jobFixture(t, "/staged/ /attempt/part")
	_ = f.rejected(errcode.Leased, acquisition("b", 0))
	equal(t, f.do(acquisition("a", 0)).Epoch, 2)
	_ = f.rejected(errcode.Leased, acquisition("b", 1))
	equal(t, f.do(acquisition("b", 2)).Epoch, 3)

	_ = f.rejected(errcode.Fenced, &fspb.UpdateRecordsRequest{Epoch: 1, Put: []*fspb.Record{{Key: "k"}}})
	_ = f.rejected(errcode.Fenced, commit("/attempt", "task"))
	_ = f.rejected(errcode.Fenced, publish("/out", false))
}

func TestRecords(t *testing.T) {
	f := jobFixture(t, "")
	put := func(size int, keys ...string) *fspb.UpdateRecordsRequest {
		req := &fspb.UpdateRecordsRequest{Epoch: 1}
		for _, key := range keys {
			req.Put = append(req.Put, &fspb.Record{Key: key, Value: make([]byte, size)})
		}
		return req
	}
	f.do(put(1, "a", "b/1", "b/2", "b/3", "c"))
	f.do(&fspb.UpdateRecordsRequest{Epoch: 1, Delete: []string{"b/3", "never"}})
	equal(t, f.keys("b/", ""), "[b/1 b/2] false")
	equal(t, f.keys("b/", "b/1"), "[b/2] false")
	equal(t, f.keys("b/", "c"), "[] false")
	_ = f.rejected(errcode.Limit, put(maxRecordBytes/2, "x", "y"))
	_ = f.rejected(errcode.Limit, put(1, strings.Repeat("k", maxRecordKey+1)))
	_ = f.rejected(errcode.Invalid, put(1, "x", ""))
	for key := range 6 {
		f.do(put(maxRecordBytes-2, fmt.Sprint("z", key)))
	}
	equal(t, f.keys("z", ""), "[z0 z1 z2 z3] true")
}

func TestFirstCommitOfATaskWins(t *testing.T) {
	f := jobFixture(t, "/staged/ /a1/d=1/part-0 /a2/part-0 /b/d=1/part-1 /clash/a /clash/d=1/part-0 /open/sub/")
	f.create("/open/sub/part-2")
	f.do(commit("/a1", "task a"))
	_ = f.rejected(errcode.Exists, commit("/a2", "task a"))
	f.do(commit("/b", "task b"))
	_ = f.rejected(errcode.Invalid, commit("/clash", "task c"))
	_ = f.rejected(errcode.Leased, commit("/open", "task c"))
	_ = f.rejected(errcode.Invalid, commit("/staged/d=1", "task c"))
	_ = f.rejected(errcode.NotFound, commit("/missing", "task c"))
	equal(t, f.keys("", ""), "[task a task b] false")
	for _, loser := range []string{"/a2", "/clash", "/open"} {
		f.do(&fspb.DeleteRequest{Path: loser, Recursive: true})
	}
	equal(t, f.tree(), "/staged/ /staged/d=1/ /staged/d=1/part-0 /staged/d=1/part-1")

	var many []*fsmpb.Command
	for i := range maxTaskEntries {
		many = append(many, command(&fspb.MkdirRequest{Path: fmt.Sprint("/many/sub/", i), Parents: true}))
	}
	f.batch(many...)
	_ = f.rejected(errcode.Limit, commit("/many", "task c"))
	f.do(&fspb.DeleteRequest{Path: "/many/sub/0"})
	f.do(commit("/many", "task c"))
}

func TestOutputAppearsWholeOrNotAtAll(t *testing.T) {
	f := jobFixture(t, "/staged/new /old/part-0 /old/_SUCCESS /data/part /file")
	_ = f.rejected(errcode.Exists, publish("/old", false))
	_ = f.rejected(errcode.Exists, publish("/data", true))
	_ = f.rejected(errcode.Exists, publish("/file", true))
	_ = f.rejected(errcode.NotDirectory, publish("/file/out", true))
	_ = f.rejected(errcode.Invalid, publish("/staged/out", true))
	_ = f.rejected(errcode.Invalid, with(publish("/old", true), func(r *fspb.PublishOutputRequest) { r.Record = nil }))

	f.do(publish("/old", true))
	equal(t, f.keys("", ""), "[done] false")
	f.make("/staged/")
	f.do(publish("/new/out", false))
	equal(t, f.tree(), "/data/ /data/part /file /new/ /new/out/ /new/out/_SUCCESS /old/ /old/_SUCCESS /old/new")
	equal(t, f.stat("/old/_SUCCESS").Open, false)
}

package task

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/engine/mapout"
	"github.com/tusk/tusk/internal/engine/shuffle"
	"github.com/tusk/tusk/internal/engine/sorted"
	"github.com/tusk/tusk/proto/jobpb"
)

// Collect makes a map's output of what collect adds. The two functions before
// it are those of mapout.Options.
func (a *Attempt) Collect(partition func(key []byte) int, combine func(dst, a, b []byte) []byte, collect func(*mapout.Collector) error) error {
	c := mapout.NewCollector(mapout.Options{
		Dir:         a.dir,
		BufferBytes: a.Settings.SortBytes,
		MergeFactor: a.Settings.MergeFactor,
		Partitions:  a.Settings.Reducers,
		Partition:   partition,
		Combine:     combine,
	})
	if err := collect(c); err != nil {
		return err
	}
	stats, err := c.Finish(a.start.GetMapOutputPath())
	a.Counters[counter.MaterializedBytes] += stats.Bytes
	a.Counters[counter.CombineInputRecords] += stats.CombineIn
	a.Counters[counter.CombineOutputRecords] += stats.CombineOut
	a.Counters[counter.SpilledRecords] += stats.Spilled
	return err
}

// Shuffle fetches a reducer's share of each map's output as the maps finish,
// then calls reduce with all of it in key order. As in Hadoop, fetching,
// merging and reducing each count for a third of the progress.
func (a *Attempt) Shuffle(ctx context.Context, reduce func(*sorted.Groups) error) error {
	runs, err := a.fetch(ctx)
	if err != nil {
		return err
	}
	merger := sorted.Merger{Dir: a.dir, Factor: a.Settings.MergeFactor}
	stream, err := merger.Merge(runs)
	if err != nil {
		return err
	}
	a.measure(func() float64 { return (2 + stream.Progress()) / 3 })
	groups := &sorted.Groups{Stream: stream}
	err = reduce(groups)
	a.Counters[counter.MergedMapOutputs] += int64(len(runs))
	a.Counters[counter.ReduceInputGroups] += groups.Keys
	a.Counters[counter.ReduceInputRecords] += groups.Records
	a.Counters[counter.SpilledRecords] += groups.Records + merger.Rewritten
	return cmp.Or(stream.Close(), err) // input that ended early is the likelier cause
}

func (a *Attempt) fetch(ctx context.Context) ([]sorted.Run, error) {
	var failures int64
	f := shuffle.Fetcher{
		Secret:    auth.Secret(a.start.GetCredential()),
		Dir:       a.dir,
		Partition: a.ID.Index,
		Maps:      int(a.Spec.GetMaps()),
		Progress: func(maps int) {
			a.measure(func() float64 { return float64(maps) / float64(a.Spec.GetMaps()) / 3 })
		},
		Failed: func(o shuffle.Offer, err error) {
			failures++
			fmt.Fprintf(os.Stderr, "cannot fetch the output of %s from %s: %v\n", o.Attempt, o.Addr, err)
			_ = a.reporter.send(&jobpb.TaskReport{News: &jobpb.TaskReport_FetchFailed{FetchFailed: o.Attempt.String()}})
		},
	}
	runs, err := f.Fetch(ctx, a.offers)
	if err != nil {
		return nil, err
	}
	close(a.fetched)
	a.Counters[counter.ShuffledMaps] += int64(len(runs))
	a.Counters[counter.FailedShuffles] += failures
	for _, run := range runs {
		a.Counters[counter.ShuffleBytes] += run.Length
	}
	return runs, a.reporter.send(&jobpb.TaskReport{News: &jobpb.TaskReport_Fetched{Fetched: &jobpb.Fetched{}}})
}

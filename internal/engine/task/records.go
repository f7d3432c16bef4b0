package task

import (
	"cmp"
	"context"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/engine/mapout"
	"github.com/tusk/tusk/internal/engine/sorted"
)

// Collect makes a map's output of what collect adds. Of opts, the caller sets
// the buffer's size and the job's functions.
func (a *Attempt) Collect(opts mapout.Options, collect func(*mapout.Collector) error) error {
	opts.Dir, opts.Partitions, opts.MergeFactor = a.Dir, a.Settings.Reducers, a.Settings.MergeFactor
	opts.Compress, opts.Watch = a.Settings.CompressShuffle, a.Watch
	c := mapout.NewCollector(opts)
	if err := collect(c); err != nil {
		return err
	}
	stats, err := c.Finish(a.mapOutput)
	a.Count(counter.MaterializedBytes, stats.Bytes)
	a.Count(counter.CombineInputRecords, stats.CombineIn)
	a.Count(counter.CombineOutputRecords, stats.CombineOut)
	a.Count(counter.SpilledRecords, stats.Spilled)
	return err
}

// Shuffle fetches a reducer's share of each map's output as the maps finish,
// then calls reduce with all of it in order, and with a gauge of its progress.
// As in Hadoop, fetching, merging and reducing each count for a third.
func (a *Attempt) Shuffle(ctx context.Context, compare func(a, b []byte) int, reduce func(*sorted.Groups, func() float64) error) error {
	runs, err := a.fetch(ctx)
	if err != nil {
		return err
	}
	a.Count(counter.ShuffledMaps, int64(len(runs)))
	for _, run := range runs {
		a.Count(counter.ShuffleBytes, run.Length)
	}
	merger := sorted.Merger{Dir: a.Dir, Factor: a.Settings.MergeFactor, Compare: compare, Watch: a.Watch, Compress: a.Settings.CompressShuffle}
	stream, err := merger.Merge(runs)
	if err != nil {
		return err
	}
	groups := &sorted.Groups{Stream: stream}
	err = reduce(groups, func() float64 { return (2 + stream.Progress()) / 3 })
	a.Count(counter.MergedMapOutputs, int64(len(runs)))
	a.Count(counter.ReduceInputGroups, groups.Keys)
	a.Count(counter.ReduceInputRecords, groups.Records)
	a.Count(counter.SpilledRecords, groups.Records+merger.Rewritten)
	return cmp.Or(stream.Close(), err) // input that ended early is the likelier cause
}

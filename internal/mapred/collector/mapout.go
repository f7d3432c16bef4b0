// Package collector turns what a map emits into one file that holds a sorted run
// for each reducer.
//
// Records gather in a buffer of fixed size. With a combine function that is a
// hash table, so only distinct keys are sorted; without one it is an arena.
// A full buffer is sorted and spilled, and the spills are merged at the end.
//
// Spills and the final file have one format, with big-endian numbers:
//
//	file:  "TMAP" | version (4) | an entry a partition | a run a partition
//	entry: offset of the run (8) | its length (8) | CRC32C of both (4)
//
// Package sorted describes a run. The files are not synced: a map whose output
// is lost or damaged runs again.
package collector

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"

	"github.com/tusk/tusk/internal/mapred/spill"
)

// Options configure a Collector.
type Options struct {
	Dir         string // for spills
	BufferBytes int    // below 2 GiB
	MergeFactor int    // at least 2
	Partitions  int    // at least 1

	// Partition returns the partition of a key, from 0 to Partitions-1. It is
	// not called if there is only one.
	Partition func(key []byte) int
	// Combine, if set, appends to dst the one value that stands for a and b.
	// It is applied to the values of a key in any order.
	Combine func(dst, a, b []byte) []byte

	// These are as in spill.Merger.
	Compare  func(a, b []byte) int
	Watch    func(io.Writer) io.Writer
	Compress bool
}

// Stats say what a Collector did.
type Stats struct {
	Spills     int
	Spilled    int64 // records written to disk, as often as they were
	CombineIn  int64
	CombineOut int64
	Bytes      int64 // in the runs of the final file
}

// A buffer holds records until it is full.
type buffer interface {
	// entries returns an entry, made by s, for each record held.
	entries(s *sorter) []entry
	// touch brings records into the cache, so that their misses overlap.
	touch([]entry)
	key(ref uint32) []byte
	// write writes the records of at most batchSize entries.
	write(w *spill.Writer, batch []entry)
	reset()
}

// A Collector gathers the output of one map.
type Collector struct {
	opts   Options
	sorter *sorter
	merger spill.Merger
	buffer buffer
	// add copies a record into the buffer. It always succeeds, and reports whether
	// the buffer must be emptied before the next.
	add    func(key, value []byte) (full bool)
	held   int64 // records added since the last spill
	spills []file
	stats  Stats
	err    error
}

// NewCollector returns an empty Collector.
func NewCollector(opts Options) *Collector {
	c := &Collector{opts: opts, sorter: newSorter(opts.Partitions, opts.Partition, opts.Compare)}
	c.merger = spill.Merger{Dir: opts.Dir, Factor: opts.MergeFactor, Compare: opts.Compare, Watch: opts.Watch, Compress: opts.Compress}
	if opts.Combine != nil {
		t := newByteTable(opts.BufferBytes, opts.Combine)
		c.buffer, c.add = t, t.add
	} else {
		a := newArena(opts.BufferBytes, c.sorter)
		c.buffer, c.add = a, a.add
	}
	return c
}

// Add copies a record. After an error, it and Finish return that error.
func (c *Collector) Add(key, value []byte) error {
	c.held++
	if c.add(key, value) {
		c.spill()
	}
	return c.err
}

func (c *Collector) spill() {
	defer c.buffer.reset()
	if c.err != nil {
		return
	}
	entries := c.buffer.entries(c.sorter)
	if c.err = c.sorter.err; c.err != nil {
		return
	}
	c.sorter.sort(entries, c.buffer)
	path := filepath.Join(c.opts.Dir, fmt.Sprint("spill-", len(c.spills)))
	spill, err := c.writeFile(path, func(partition int, w *spill.Writer) error {
		n := sort.Search(len(entries), func(i int) bool { return int(entries[i].partition) > partition })
		for batch := range slices.Chunk(entries[:n], batchSize) {
			c.buffer.write(w, batch)
		}
		entries = entries[n:]
		return nil
	})
	c.spills, c.err = append(c.spills, spill), err
	c.count(c.held, spill.records)
	c.held = 0
}

// count notes that in records were written to disk as out records.
func (c *Collector) count(in, out int64) {
	c.stats.Spilled += out
	if c.opts.Combine != nil {
		c.stats.CombineIn += in
		c.stats.CombineOut += out
	}
}

// Finish writes the map's output to path, on the same file system as the
// spills, and removes those. The Collector cannot be used again.
func (c *Collector) Finish(path string) (Stats, error) {
	if c.held > 0 || len(c.spills) == 0 {
		c.spill()
	}
	if c.err != nil {
		return Stats{}, c.err
	}
	c.buffer, c.add = nil, nil // the merge can use its memory
	out, err := c.merge(path)
	for _, run := range out.runs {
		c.stats.Bytes += run.Length
	}
	c.stats.Spills = len(c.spills)
	return c.stats, err
}

func (c *Collector) merge(path string) (file, error) {
	if len(c.spills) == 1 {
		return c.spills[0], os.Rename(c.spills[0].runs[0].Path, path)
	}
	runs := make([]spill.Run, len(c.spills))
	out, err := c.writeFile(path, func(partition int, w *spill.Writer) error {
		for i, spill := range c.spills {
			runs[i] = spill.runs[partition]
		}
		in, err := c.merger.Merge(runs)
		if err != nil {
			return err
		}
		c.copyCombined(w, in)
		return in.Close()
	})
	var in int64
	for _, spill := range c.spills {
		in += spill.records
		err = errors.Join(err, os.Remove(spill.runs[0].Path))
	}
	c.count(in, out.records)
	c.stats.Spilled += c.merger.Rewritten
	return out, err
}

func (c *Collector) copyCombined(w *spill.Writer, in *spill.Stream) {
	if c.opts.Combine == nil {
		for key, value, ok := in.Next(); ok; key, value, ok = in.Next() {
			w.Add(key, value)
		}
		return
	}
	groups := spill.Groups{Stream: in}
	var total, spare []byte
	for key, ok := groups.NextKey(); ok; key, ok = groups.NextKey() {
		first, _ := groups.NextValue()
		total = append(total[:0], first...)
		for value, ok := groups.NextValue(); ok; value, ok = groups.NextValue() {
			total, spare = c.opts.Combine(spare[:0], total, value), total
		}
		w.Add(key, total)
	}
}

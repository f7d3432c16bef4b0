package splits

import (
	"iter"
	"sort"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/proto/jobpb"
)

// slop is Hadoop's: a tail within 10% of the split size joins the split before.
const slop = 1.1

// A Split is one map's input, and the replicas of the block at its middle.
type Split struct {
	*jobpb.Split
	Replicas []client.Replica
}

// A file is one version of an input.
type file struct {
	path      string
	id        uint64
	length    int64
	blockSize int64
	blocks    []client.Block
}

// splits cuts f where its blocks end, unless the least or the most size makes
// splits differ from blocks. An empty file has one split.
func (f file) splits(least, most int64) iter.Seq[Split] {
	size := max(least, min(most, f.blockSize))
	return func(yield func(Split) bool) {
		var start int64
		for float64(f.length-start)/float64(size) > slop {
			end := start + size
			if size == f.blockSize {
				block := f.blockAt(start) // which may be short
				end = block.Offset + block.Size
			}
			if !yield(f.split(start, end)) {
				return
			}
			start = end
		}
		yield(f.split(start, f.length))
	}
}

func (f file) split(start, end int64) Split {
	s := Split{Split: &jobpb.Split{Path: f.path, FileId: f.id, FileLength: f.length, Offset: start, Length: end - start}}
	if end > start {
		s.Replicas = f.blockAt((start + end) / 2).Replicas
	}
	return s
}

func (f file) blockAt(offset int64) client.Block {
	return f.blocks[sort.Search(len(f.blocks), func(i int) bool { return f.blocks[i].Offset > offset })-1]
}

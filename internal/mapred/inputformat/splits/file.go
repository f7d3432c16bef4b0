package splits

import (
	"iter"
	"sort"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/proto/jobpb"
)

// slop is Hadoop's SPLIT_SLOP: the last split of a file may be 10% over the split size, which avoids a tiny final
// split.
const slop = 1.1

// A Split is one map's input, with the replicas of the block at the split's midpoint, for locality.
type Split struct {
	*jobpb.Split
	Replicas []client.Replica
}

// A file is an input file as it was at submission.
type file struct {
	path      string
	id        uint64
	length    int64
	blockSize int64
	blocks    []client.Block
}

// splits cuts f into splits of its block size, clamped to between least and most bytes. Splits of the block size
// end exactly on block boundaries. An empty file has one split.
func (f file) splits(least, most int64) iter.Seq[Split] {
	size := max(least, min(most, f.blockSize))
	return func(yield func(Split) bool) {
		var start int64
		for float64(f.length-start)/float64(size) > slop {
			end := start + size
			if size == f.blockSize {
				block := f.blockAt(start) // the block may be shorter than blockSize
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

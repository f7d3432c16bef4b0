package splits

import (
	"slices"

	"github.com/tusk/tusk/client"
)

// maxPathBytes bounds the encoded size of a combined split, so that the split can be stored and sent. Each range
// counts as the length of its path plus rangeBytes.
const (
	maxPathBytes = 96 << 10
	rangeBytes   = 32
)

// A bin gathers the file ranges that will make up one combined split.
type bin struct {
	ranges           []Split
	bytes, pathBytes int64
}

func (b *bin) fits(s Split, most int64) bool {
	return len(b.ranges) == 0 || b.bytes+s.GetLength() <= most && b.pathBytes < maxPathBytes
}

func (b *bin) add(s Split) {
	b.ranges = append(b.ranges, s)
	b.bytes += s.GetLength()
	b.pathBytes += int64(len(s.GetPath()) + rangeBytes)
}

// take empties the bin, and returns its ranges as one combined split. The split's replicas are the nodes that hold
// every range.
func (b *bin) take() Split {
	whole := b.ranges[0]
	stored := whole.GetLength() > 0 // an empty file has no replicas, and must not narrow the list of nodes
	for _, s := range b.ranges[1:] {
		whole.More = append(whole.More, s.Split)
		switch {
		case s.GetLength() == 0:
		case !stored:
			whole.Replicas, stored = s.Replicas, true
		default:
			lacksRange := func(r client.Replica) bool { return !slices.Contains(s.Replicas, r) }
			whole.Replicas = slices.DeleteFunc(slices.Clone(whole.Replicas), lacksRange)
		}
	}
	*b = bin{}
	return whole
}

// combine packs small splits into combined splits of at most most bytes, like Hadoop's CombineFileInputFormat. It
// first packs splits that share a node, and then the remainder regardless of node.
func combine(splits []Split, most int64) (packed []Split) {
	pack := func(b *bin, s Split) {
		if !b.fits(s, most) {
			packed = append(packed, b.take())
		}
		b.add(s)
	}
	var bins []*bin
	byNode := map[string]*bin{}
	var rest bin
	for _, s := range splits {
		fullest := &rest
		for _, r := range s.Replicas {
			if byNode[r.Node] == nil {
				byNode[r.Node] = &bin{}
				bins = append(bins, byNode[r.Node])
			}
			if b := byNode[r.Node]; fullest == &rest || b.bytes > fullest.bytes {
				fullest = b
			}
		}
		pack(fullest, s)
	}
	for _, b := range bins {
		for _, s := range b.ranges {
			pack(&rest, s)
		}
	}
	if len(rest.ranges) > 0 {
		packed = append(packed, rest.take())
	}
	return packed
}

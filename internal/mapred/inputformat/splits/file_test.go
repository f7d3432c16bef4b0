package splits

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tusk/tusk/client"
)

func TestSplits(t *testing.T) {
	const unset = math.MaxInt64
	for _, c := range []struct {
		name        string
		blocks      []int64 // of a file whose block size is 100; block 0 is on node a
		least, most int64
		want        string
	}{
		{"an empty file", nil, 1, unset, "0+0"},
		{"one a block", []int64{100, 100, 50}, 1, unset, "0+100a 100+100b 200+50c"},
		{"a tail of 10% joins", []int64{100, 100, 10}, 1, unset, "0+100a 100+110b"},
		{"a longer tail does not", []int64{100, 11}, 1, unset, "0+100a 100+11b"},
		{"short blocks in mid-file", []int64{30, 100, 70, 100}, 1, unset, "0+30a 30+100b 130+70c 200+100d"},
		{"a smaller maximum", []int64{100, 60}, 1, 50, "0+50a 50+50a 100+50b 150+10b"},
		{"a larger minimum", []int64{100, 100, 100, 100}, 300, unset, "0+300b 300+100d"},
		{"the minimum beats the maximum", []int64{100, 100}, 200, 50, "0+200b"},
		{"the largest minimum", []int64{100, 50}, unset, unset, "0+150a"},
	} {
		f := file{blockSize: 100}
		for i, size := range c.blocks {
			f.blocks = append(f.blocks, client.Block{Offset: f.length, Size: size, Replicas: []client.Replica{{Node: string(rune('a' + i))}}})
			f.length += size
		}
		var got strings.Builder
		for s := range f.splits(c.least, c.most) {
			fmt.Fprintf(&got, " %d+%d", s.GetOffset(), s.GetLength())
			for _, r := range s.Replicas {
				got.WriteString(r.Node)
			}
		}
		if got.String() != " "+c.want {
			t.Errorf("%s: got%s, want %s", c.name, &got, c.want)
		}
	}
}

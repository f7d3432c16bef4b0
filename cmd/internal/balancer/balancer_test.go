package balancer

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

// run moves blocks of one size, and returns what each node then holds.
func run(nodes []Node, block int64) (used map[string]int64, even bool) {
	used = map[string]int64{}
	for _, n := range nodes {
		used[n.ID] = n.Used
	}
	p := New(nodes, 0.1)
	for moves := p.Next(); moves != nil; moves = p.Next() {
		for _, m := range moves {
			if block > min(m.Most, used[m.From]) {
				p.Moved(m, 0, 0)
				continue
			}
			used[m.From], used[m.To] = used[m.From]-block, used[m.To]+block
			p.Moved(m, block, m.After+1)
		}
	}
	_, even = p.Excess()
	return used, even
}

func TestSharesFollowRoom(t *testing.T) {
	for _, tc := range []struct {
		nodes []Node
		block int64
		want  string
	}{
		{[]Node{{"a", 400, 600}, {"b", 0, 3000}}, 50, "map[a:100 b:300] true"},
		{[]Node{{"a", 104, 896}, {"b", 96, 904}}, 1, "map[a:104 b:96] true"},
		{[]Node{{"a", 100, 900}, {"b", 0, 1000}}, 100, "map[a:100 b:0] false"},
		{[]Node{{"a", 0, 0}}, 1, "map[a:0] true"},
	} {
		if got := fmt.Sprint(run(tc.nodes, tc.block)); got != tc.want {
			t.Errorf("%v: got %s, want %s", tc.nodes, got, tc.want)
		}
	}
}

// A failure prints the seed that repeats it.
func TestSmallBlocksEvenOutAnyCluster(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := []Node{{"full", 5000, 0}}
		for i, used := range rapid.SliceOfN(rapid.Int64Range(0, 5000), 1, 8).Draw(t, "used") {
			nodes = append(nodes, Node{fmt.Sprint(i), used, 5000 - used})
		}
		if used, even := run(nodes, 10); !even {
			t.Fatalf("it ended at %v", used)
		}
	})
}

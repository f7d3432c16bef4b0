// Package join joins two tables on their first column. It shows inputs with
// mappers of their own, and secondary sort.
package join

import (
	"bytes"
	"iter"

	"github.com/tusk/tusk/client/mr"
)

// Program takes two inputs, whose lines are a key, a tab and the rest. For each pair
// of lines with the same key it writes the key, the left rest and the right.
//
// One key's left rows are held in memory, while its right rows stream past. So
// the table with fewer rows to a key goes on the left.
var Program = func() *mr.Program {
	p := job.Program()
	p.Operands = "LEFT RIGHT OUT"
	return p
}()

var job = mr.Define("join", "join two tab-separated tables on their first column", mr.Stages[key, mr.Nothing]{
	Map:    mr.PerInput(tag(left), tag(right)),
	Key:    mr.SecondarySort(mr.Bytes, mr.PairOf(mr.Int, mr.Bytes)),
	Value:  mr.None,
	Reduce: mr.Reduce(pairUp, mr.Text(mr.Bytes, mr.PairOf(mr.Bytes, mr.Bytes))),
})

const (
	left = iota
	right
)

type (
	// A row is its side and its text. As the second part of a key, it brings a
	// group's left rows before its right, and each side in order.
	row = mr.Pair[int, []byte]
	key = mr.Pair[[]byte, row]
	// A match is a left row's text and a right row's.
	match = mr.Pair[[]byte, []byte]
)

func tag(side int) mr.Mapper[key, mr.Nothing] {
	return mr.Map(mr.KeyValueLines, func(_ *mr.Task, rows iter.Seq2[[]byte, []byte], emit func(key, mr.Nothing)) error {
		for id, rest := range rows {
			if len(id)+len(rest) > 0 { // a blank line is no row
				emit(key{First: id, Second: row{First: side, Second: rest}}, mr.Nothing{})
			}
		}
		return nil
	})
}

func pairUp(_ *mr.Task, groups iter.Seq[*mr.Group[key, mr.Nothing]], emit func([]byte, match)) error {
	var lefts [][]byte
	for g := range groups {
		lefts = lefts[:0]
		for k := range g.All() {
			side, text := k.Second.First, k.Second.Second
			if side == left {
				lefts = append(lefts, bytes.Clone(text))
				continue
			}
			for _, l := range lefts {
				emit(k.First, match{First: l, Second: text})
			}
		}
	}
	return nil
}

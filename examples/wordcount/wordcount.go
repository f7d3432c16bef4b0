// Package wordcount counts how often each word occurs in text.
package wordcount

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/tusk/tusk/client/mr"
)

// Job writes a line for each distinct word: the word, a tab and its count.
var Job = mr.Define("wordcount", "count the words in text files", mr.Stages[[]byte, int]{
	Map:     mr.Map(mr.Lines, words),
	Key:     mr.Bytes,
	Value:   mr.Int,
	Combine: func(a, b int) int { return a + b },
	Reduce:  mr.Reduce(sum, mr.Text(mr.Bytes, mr.Int)),
})

// blank marks the bytes that separate words in Hadoop's WordCount. bytes.Fields is not used because it also splits
// at other Unicode spaces.
var blank = [256]bool{' ': true, '\t': true, '\n': true, '\r': true, '\f': true}

func words(_ *mr.Task, lines iter.Seq2[int64, []byte], emit func([]byte, int)) error {
	for _, line := range lines {
		for start := 0; start < len(line); {
			end := nextBlank(line, start)
			if end > start {
				emit(line[start:end], 1)
			}
			start = end + 1
		}
	}
	return nil
}

// nextBlank returns the index of the first blank at or after i, or the line's length. It tests eight bytes at a
// time, which avoids a mispredicted branch at the end of every word.
func nextBlank(line []byte, i int) int {
	const ones = 0x0101010101010101
	for ; i+8 <= len(line); i += 8 {
		x := binary.LittleEndian.Uint64(line[i:])
		// The lowest set bit of low marks the first byte below '!', which may be a blank.
		if low := (x - '!'*ones) &^ x & (0x80 * ones); low != 0 {
			i += bits.TrailingZeros64(low) / 8
			break
		}
	}
	for i < len(line) && !blank[line[i]] {
		i++
	}
	return i
}

func sum(_ *mr.Task, groups iter.Seq[*mr.Group[[]byte, int]], emit func([]byte, int)) error {
	for word := range groups {
		total := 0
		for n := range word.Values() {
			total += n
		}
		emit(word.Key, total)
	}
	return nil
}

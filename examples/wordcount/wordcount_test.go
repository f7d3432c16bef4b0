package wordcount

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func split(line []byte, emit func([]byte, int)) {
	_ = words(nil, func(yield func(int64, []byte) bool) { yield(0, line) }, emit) // it never fails
}

// Every byte value is tried at every position of an eight-byte load, with and without a blank after it.
func TestOnlyHadoopsBlanksPartWords(t *testing.T) {
	const length = 20
	for b := range 256 {
		for at := range length {
			for space := range length {
				line := bytes.Repeat([]byte{'!'}, length)
				line[space], line[at] = ' ', byte(b)
				var got []string
				split(line, func(word []byte, _ int) { got = append(got, string(word)) })
				want := strings.FieldsFunc(string(line), func(r rune) bool { return strings.ContainsRune(" \t\n\r\f", r) })
				if !slices.Equal(got, want) {
					t.Fatalf("%q has the words %q, want %q", line, got, want)
				}
			}
		}
	}
}

func BenchmarkWords(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 0))
	var line []byte
	for len(line) < 1<<20 {
		line = append(line, "abcdefghijkl "[rng.IntN(12):]...)
	}
	b.SetBytes(int64(len(line)))
	b.ReportAllocs()
	for b.Loop() {
		split(line, func([]byte, int) {})
	}
}

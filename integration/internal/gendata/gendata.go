// Package gendata makes input for tests and benchmarks. The same arguments
// always give the same bytes.
package gendata

import (
	"bufio"
	"io"
	"math/rand"
)

// Zipf writes at most size bytes of lines of words, drawn from a million with a
// Zipf distribution.
func Zipf(w io.Writer, seed, size int64) error {
	const (
		distinct   = 1_000_000
		skew       = 1.1
		lineTarget = 76 // a line ends at the first word that reaches this length
	)
	rng := rand.New(rand.NewSource(seed))
	words := vocabulary(rng, distinct)
	zipf := rand.NewZipf(rng, skew, 1, distinct-1)
	out := bufio.NewWriterSize(w, 1<<20)
	for line := []byte{}; ; line = line[:0] {
		for len(line) < lineTarget {
			line = append(append(line, words[zipf.Uint64()]...), ' ')
		}
		line[len(line)-1] = '\n'
		if size -= int64(len(line)); size < 0 {
			return out.Flush()
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
}

// vocabulary returns n distinct lower-case words. As in natural language, the
// frequent ones, which come first, are the short ones.
func vocabulary(rng *rand.Rand, n int) []string {
	words := make([]string, 0, n)
	seen := make(map[string]bool, n)
	for len(words) < n {
		length := 2 + rng.Intn(4)
		for r := len(words); r >= 10; r /= 10 {
			length++
		}
		b := make([]byte, length)
		for i := range b {
			b[i] = byte('a' + rng.Intn(26))
		}
		if word := string(b); !seen[word] {
			seen[word] = true
			words = append(words, word)
		}
	}
	return words
}

// Varied returns exactly size bytes of awkward text: a byte-order mark, several
// scripts, bytes that are not UTF-8, every blank and line end, characters that
// only look like blanks, and some very long words and lines.
func Varied(seed int64, size int) []byte {
	rng := rand.New(rand.NewSource(seed))
	words := vocabulary(rng, 50_000)
	oddities := []string{"É", "ß", "日本", "Ж", "🐘", "\xff", "\x00", "\v", "\u00a0", "\u2003", "\ufeff", ",", "'s"}
	blanks := []string{" ", " ", " ", " ", " ", "  ", "\t", "\f"}
	ends := []string{"\n", "\n", "\n", "\r\n", "\r", "\n\n", " \r\n\r\n"}
	pick := func(from []string) string { return from[rng.Intn(len(from))] }

	text := append(make([]byte, 0, size), "\ufeff"...)
	for len(text) < size {
		count := rng.Intn(20)
		if rng.Intn(20_000) == 0 {
			count = 30_000
		}
		for range count {
			text = append(text, words[rng.Intn(1+rng.Intn(1+rng.Intn(len(words))))]...)
			switch luck := rng.Intn(100_000); {
			case luck == 0:
				for range 10_000 {
					text = append(text, pick(words)...)
				}
			case luck < 5_000:
				text = append(text, pick(oddities)...)
			}
			text = append(text, pick(blanks)...)
		}
		text = append(text, pick(ends)...)
	}
	return text[:size]
}

// Bytes returns size random bytes.
func Bytes(seed int64, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.New(rand.NewSource(seed)).Read(b) // it cannot fail
	return b
}

// Package gendata makes input for tests and benchmarks. The same arguments
// always give the same bytes.
package gendata

import (
	"bufio"
	"io"
	"math/rand"
	"strconv"
)

// Zipf writes at most size bytes of lines of words. The words are drawn from a vocabulary of a
// million, with a Zipf distribution.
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

// letters fills b with random characters from an alphabet of 64, none of which is a blank.
func letters(rng *rand.Rand, b []byte) {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"
	var bits uint64
	for i := range b {
		if i%10 == 0 {
			bits = rng.Uint64()
		}
		b[i], bits = alphabet[bits%64], bits/64
	}
}

// lines writes at most size bytes of 100-byte lines. It calls fill for the text of each line.
func lines(w io.Writer, seed, size int64, fill func(rng *rand.Rand, line []byte)) error {
	rng, out, line := rand.New(rand.NewSource(seed)), bufio.NewWriterSize(w, 1<<20), make([]byte, 100)
	line[99] = '\n'
	for range size / 100 {
		fill(rng, line[:99])
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

// Records writes at most size bytes of random lines of 100 bytes.
func Records(w io.Writer, seed, size int64) error { return lines(w, seed, size, letters) }

// Prefixed writes lines as Records does, except that all lines share their first 80 bytes.
func Prefixed(w io.Writer, seed, size int64) error {
	return lines(w, seed, size, func(rng *rand.Rand, line []byte) {
		if line[0] == 0 {
			letters(rng, line[:80])
		}
		letters(rng, line[80:])
	})
}

// Repeated writes lines as Records does, but draws them from only a thousand different lines.
func Repeated(w io.Writer, seed, size int64) error {
	pool := make([][99]byte, 1000)
	for i, rng := 0, rand.New(rand.NewSource(seed)); i < len(pool); i++ {
		letters(rng, pool[i][:])
	}
	return lines(w, seed, size, func(rng *rand.Rand, line []byte) { copy(line, pool[rng.Intn(len(pool))][:]) })
}

// Distinct writes at most size bytes of lines of words, nearly all different.
func Distinct(w io.Writer, seed, size int64) error {
	return lines(w, seed, size, func(rng *rand.Rand, line []byte) {
		letters(rng, line)
		for i := 9; i < len(line); i += 10 {
			line[i] = ' '
		}
	})
}

// Points writes n points in three dimensions, a line each. They lie in ten clouds
// that overlap, so that k-means takes many steps to settle.
func Points(w io.Writer, seed int64, n int) error {
	rng, out := rand.New(rand.NewSource(seed)), bufio.NewWriterSize(w, 1<<20)
	var clouds [10][3]float64
	for i := range clouds {
		clouds[i] = [3]float64{100 * rng.Float64(), 100 * rng.Float64(), 100 * rng.Float64()}
	}
	for line := []byte{}; n > 0; n, line = n-1, line[:0] {
		for _, x := range clouds[rng.Intn(len(clouds))] {
			line = append(strconv.AppendFloat(line, x+15*rng.NormFloat64(), 'f', 5, 64), ',')
		}
		line[len(line)-1] = '\n'
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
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
	_, _ = rand.New(rand.NewSource(seed)).Read(b) // reading from a math/rand source cannot fail
	return b
}

// Package jobconf reads the keys of a job's configuration that Tusk acts on.
//
// Submitter, jobtracker and task parse the same keys with the same code, so a
// value that was accepted at submission cannot fail later.
package jobconf

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/tusk/tusk/internal/bytesize"
	"github.com/tusk/tusk/internal/fault"
)

// Settings are the parsed keys, with defaults for those left out.
type Settings struct {
	Scheduling
	Reducers int

	MinSplitBytes int64
	MaxSplitBytes int64
	Recursive     bool // read the folders within an input folder

	SortBytes   int // a map's buffer
	MergeFactor int // runs merged at once

	Separator   string // between key and value in text output
	Replication int    // of the output; 0 is the cluster's default
	BlockSize   int64  // likewise
}

// RecursiveKey is the key of Settings.Recursive.
const RecursiveKey = "mapreduce.input.fileinputformat.input.dir.recursive"

// Parse returns the settings in config, or an error that names a bad key.
func Parse(config map[string]string) (Settings, error) {
	p := parser{config: config}
	s := Settings{
		Reducers:      p.count("mapreduce.job.reduces", 1, 0, 100_000),
		Scheduling:    p.scheduling(),
		MinSplitBytes: p.size("mapreduce.input.fileinputformat.split.minsize", 1, 0),
		MaxSplitBytes: p.size("mapreduce.input.fileinputformat.split.maxsize", math.MaxInt64, 1),
		Recursive:     p.flag(RecursiveKey),
		SortBytes:     p.mebibytes("mapreduce.task.io.sort.mb", 100, 0.001, 2047),
		MergeFactor:   p.count("mapreduce.task.io.sort.factor", 64, 2, 1000),
		Separator:     p.text("mapreduce.output.textoutputformat.separator", "\t"),
		Replication:   p.count("dfs.replication", 0, 1, 512),
		BlockSize:     p.blockSize("dfs.blocksize"),
	}
	return s, p.err
}

// A parser keeps its first error.
type parser struct {
	config map[string]string
	err    error
}

// value returns what parse makes of key, or fallback if the key is not set.
func value[T any](p *parser, key string, fallback T, want string, parse func(string) (T, bool)) T {
	text, set := p.config[key]
	if !set {
		return fallback
	}
	v, ok := parse(strings.TrimSpace(text))
	if !ok {
		p.err = cmp.Or(p.err, fault.Invalid.Errorf("%s is %q, but must be %s", key, text, want))
	}
	return v
}

func (p *parser) text(key, fallback string) string {
	if text, set := p.config[key]; set {
		return text
	}
	return fallback
}

func (p *parser) flag(key string) bool {
	return value(p, key, false, "true or false", func(s string) (bool, bool) {
		b, err := strconv.ParseBool(s)
		return b, err == nil
	})
}

func (p *parser) count(key string, fallback, least, most int) int {
	want := "a whole number from " + strconv.Itoa(least) + " to " + strconv.Itoa(most)
	return value(p, key, fallback, want, func(s string) (int, bool) {
		n, err := strconv.Atoi(s)
		return n, err == nil && least <= n && n <= most
	})
}

// mebibytes, unlike Hadoop, takes fractions, so that small inputs can spill.
func (p *parser) mebibytes(key string, fallback int, least, most float64) int {
	want := "a number from " + strconv.FormatFloat(least, 'f', -1, 64) + " to " + strconv.FormatFloat(most, 'f', -1, 64)
	return value(p, key, fallback<<20, want, func(s string) (int, bool) {
		n, err := strconv.ParseFloat(s, 64)
		return int(n * (1 << 20)), err == nil && least <= n && n <= most
	})
}

func (p *parser) size(key string, fallback, least int64) int64 {
	return value(p, key, fallback, "a size such as 1048576, 64k or 128m", func(s string) (int64, bool) {
		n, err := bytesize.Parse(s)
		return n, err == nil && n >= least
	})
}

func (p *parser) blockSize(key string) int64 {
	return value(p, key, 0, "a multiple of 512 up to 1t, such as 128m", func(s string) (int64, bool) {
		n, err := bytesize.Parse(s)
		return n, err == nil && n > 0 && n%512 == 0 && n <= 1<<40
	})
}

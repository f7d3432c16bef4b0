package streaming

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tusk/tusk/client/mr"
)

// An aggregate folds the values of one key, for "-reducer aggregate". The kinds of aggregate are
// those of Hadoop's ValueAggregator.
type aggregate interface {
	add(value []byte) error
	// partial yields the combiner's output: values that give the same result as all the values
	// added so far.
	partial(yield func([]byte))
	result() []byte
}

var aggregates = map[string]func() aggregate{
	"LongValueSum":   longs(func(a, b int64) int64 { return a + b }),
	"LongValueMax":   longs(func(a, b int64) int64 { return max(a, b) }),
	"LongValueMin":   longs(func(a, b int64) int64 { return min(a, b) }),
	"DoubleValueSum": folding(mr.Float64, parseDouble, func(a, b float64) float64 { return a + b }),
	"StringValueMax": folding(mr.String, parseString, func(a, b string) string { return max(a, b) }),
	"StringValueMin": folding(mr.String, parseString, func(a, b string) string { return min(a, b) }),
	"UniqValueCount": func() aggregate { return distinct{} },
	"ValueHistogram": func() aggregate { return histogram{} },
}

func combineAggregates(_ *mr.Task, groups groups, emit emitFunc) error {
	return eachAggregate(groups, func(key, _ []byte, a aggregate) {
		a.partial(func(value []byte) { emit(key, value) })
	})
}

func reduceAggregates(_ *mr.Task, groups groups, emit emitFunc) error {
	return eachAggregate(groups, func(_, id []byte, a aggregate) { emit(id, a.result()) })
}

// eachAggregate folds the values of each group, and passes the result to use. A group's key has the
// form TYPE:ID, where TYPE names the aggregate.
func eachAggregate(groups groups, use func(key, id []byte, a aggregate)) error {
	for g := range groups {
		kind, id, ok := bytes.Cut(g.Key, []byte(":"))
		if !ok || aggregates[string(kind)] == nil {
			kinds := strings.Join(slices.Sorted(maps.Keys(aggregates)), ", ")
			return fmt.Errorf("for aggregate, the key %.80q must start with a type and a colon: one of %s", g.Key, kinds)
		}
		a := aggregates[string(kind)]()
		for value := range g.Values() {
			if err := a.add(value); err != nil {
				return fmt.Errorf("the key %.80q has the value %.80q, which is not a number of its type", g.Key, value)
			}
		}
		use(g.Key, id, a)
	}
	return nil
}

func parseLong(b []byte) (int64, error) { return strconv.ParseInt(string(b), 10, 64) }
func parseDouble(b []byte) (float64, error) {
	return strconv.ParseFloat(string(bytes.TrimSpace(b)), 64)
}
func parseString(b []byte) (string, error) { return string(b), nil }

func longs(join func(a, b int64) int64) func() aggregate { return folding(mr.Int64, parseLong, join) }

func folding[T any](codec mr.Codec[T], parse func([]byte) (T, error), join func(a, b T) T) func() aggregate {
	return func() aggregate { return &fold[T]{format: codec.Format, parse: parse, join: join} }
}

// A fold is an aggregate that keeps one running value, such as a sum or a maximum.
type fold[T any] struct {
	format  func([]byte, T) []byte
	parse   func([]byte) (T, error)
	join    func(a, b T) T
	total   T
	started bool
}

func (f *fold[T]) add(value []byte) error {
	v, err := f.parse(value)
	if f.started {
		v = f.join(f.total, v)
	}
	f.total, f.started = v, true
	return err
}

func (f *fold[T]) partial(yield func([]byte)) { yield(f.result()) }
func (f *fold[T]) result() []byte             { return f.format(nil, f.total) }

// distinct is the aggregate UniqValueCount, which counts a key's distinct values.
type distinct map[string]struct{}

func (d distinct) add(value []byte) error {
	d[string(value)] = struct{}{}
	return nil
}

func (d distinct) partial(yield func([]byte)) {
	for value := range d {
		yield([]byte(value))
	}
}

func (d distinct) result() []byte { return mr.Int.Format(nil, len(d)) }

// A histogram is the aggregate ValueHistogram, which counts how often each value occurs. A value
// may be followed by a tab and a count.
type histogram map[string]int64

func (h histogram) add(value []byte) (err error) {
	count := int64(1)
	if i := bytes.LastIndexByte(value, '\t'); i >= 0 {
		count, err = parseLong(value[i+1:])
		value = value[:i]
	}
	h[string(value)] += count
	return err
}

func (h histogram) partial(yield func([]byte)) {
	for value, count := range h {
		yield(fmt.Appendf(nil, "%s\t%d", value, count))
	}
}

// result returns the number of distinct values, and then the minimum, median, maximum, mean and
// standard deviation of their counts.
func (h histogram) result() []byte {
	counts := slices.Sorted(maps.Values(h))
	n := len(counts)
	var total int64
	for _, c := range counts {
		total += c
	}
	mean, squares := float64(total)/float64(n), 0.0
	for _, c := range counts {
		// The outer conversion prevents a fused multiply-add, which would round differently from Java.
		squares += float64((float64(c) - mean) * (float64(c) - mean))
	}
	text := fmt.Appendf(nil, "%d\t%d\t%d\t%d\t", n, counts[0], counts[n/2], counts[n-1])
	return mr.Float64.Format(append(mr.Float64.Format(text, mean), '\t'), math.Sqrt(squares/float64(n)))
}

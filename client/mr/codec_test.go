package mr

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/tusk/tusk/internal/mapred/collector"
	"github.com/tusk/tusk/internal/mapred/spill"
	"github.com/tusk/tusk/internal/mapred/task"
)

func TestHashesAreHadoops(t *testing.T) {
	for text, want := range map[string]int32{"": 1, "a": 128, "hello": 127791473, "é": -1017} {
		if got := hashText([]byte(text)); got != want {
			t.Errorf("Text %q hashes to %d, want %d", text, got, want)
		}
	}
	for n, want := range map[int64]int32{7: 7, -1: -1, 1 << 32: 0, 5<<32 + 9: 9} {
		if got := Int64.Hash(Int64.Append(nil, n)); got != want {
			t.Errorf("LongWritable %d hashes to %d, want %d", n, got, want)
		}
	}
	// A negative hash loses its sign bit, and is not negated.
	if got, want := Bytes.partition([]byte("é"), 10), (math.MaxInt32-1016)%10; got != want {
		t.Errorf("é goes to reducer %d of 10, want %d", got, want)
	}
}

func TestSizesAreHadoops(t *testing.T) {
	for length, prefix := range map[int]int{0: 1, 127: 1, 128: 2, 255: 2, 256: 3, 65535: 3, 65536: 4} {
		if got := Bytes.hadoopSize(make([]byte, length)); got != length+prefix {
			t.Errorf("Text of %d bytes takes %d, want %d", length, got, length+prefix)
		}
	}
	if i, l := Int.hadoopSize(Int.Append(nil, 1)), Int64.hadoopSize(Int64.Append(nil, 1)); i != 4 || l != 8 {
		t.Errorf("IntWritable takes %d and LongWritable %d", i, l)
	}
}

func keepsOrder[T cmp.Ordered](codec Codec[T], values *rapid.Generator[T]) func(*rapid.T) {
	return func(t *rapid.T) {
		a, b := values.Draw(t, "a"), values.Draw(t, "b")
		x, y := codec.Append(nil, a), codec.Append(nil, b)
		if codec.Decode(x) != a || bytes.Compare(x, y) != cmp.Compare(a, b) {
			t.Fatalf("%v and %v are encoded as %x and %x", a, b, x, y)
		}
	}
}

func TestEncodingsKeepOrder(t *testing.T) {
	rapid.Check(t, keepsOrder(Int, rapid.Int()))
	rapid.Check(t, keepsOrder(Int64, rapid.Int64()))
	rapid.Check(t, keepsOrder(String, rapid.String()))

	floats := []float64{math.Inf(-1), -2, -1e-300, math.Copysign(0, -1), 0, 0.5, math.Inf(1), math.NaN()}
	for i, f := range floats[1:] {
		before, encoded := Float64.Append(nil, floats[i]), Float64.Append(nil, f)
		if bytes.Compare(before, encoded) >= 0 || fmt.Sprint(Float64.Decode(encoded)) != fmt.Sprint(f) {
			t.Errorf("%v and %v are encoded as %x and %x", floats[i], f, before, encoded)
		}
	}
}

func TestCompositeKeysSortAsTuples(t *testing.T) {
	type key = Pair[Pair[string, int], Pair[string, string]]
	codec := PairOf(PairOf(String, Descending(Int)), PairOf(Descending(String), String))
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0xFE, 0xFF}), 0, 3), func(b []byte) string { return string(b) })
	keys := rapid.Custom(func(t *rapid.T) key {
		return key{Pair[string, int]{text.Draw(t, "a"), rapid.IntRange(-1, 1).Draw(t, "b")}, Pair[string, string]{text.Draw(t, "c"), text.Draw(t, "d")}}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := keys.Draw(t, "a"), keys.Draw(t, "b")
		if rapid.Bool().Draw(t, "tie") {
			b.First = a.First
		}
		want := cmp.Or(cmp.Compare(a.First.First, b.First.First), cmp.Compare(b.First.Second, a.First.Second),
			cmp.Compare(b.Second.First, a.Second.First), cmp.Compare(a.Second.Second, b.Second.Second))
		if x, y := codec.Append(nil, a), codec.Append(nil, b); codec.Decode(x) != a || bytes.Compare(x, y) != want {
			t.Fatalf("%#v and %#v are encoded as %x and %x", a, b, x, y)
		}
	})
}

var counting = Stages[[]byte, int]{Key: Bytes, Value: Int, Combine: func(a, b int) int { return a + b }}

func idleTask() *Task { return &Task{attempt: &task.Attempt{}} }

func newCollector(dir string) *collector.Collector {
	return collector.NewCollector(collector.Options{Dir: dir, BufferBytes: 100 << 20, MergeFactor: 2, Partitions: 1, Combine: counting.combiner()})
}

var emitPaths = map[string]func(*collector.Collector) func([]byte, int){
	"encoding": func(c *collector.Collector) func([]byte, int) { return counting.emitter(idleTask()).encoding(c) },
	"adding": func(c *collector.Collector) func([]byte, int) {
		return counting.emitter(idleTask()).adding(collector.NewTotals(c, counting.Combine, Int.Append))
	},
}

func total(groups iter.Seq[*Group[[]byte, int]]) (n int) {
	for g := range groups {
		for v := range g.Values() {
			n += v
		}
	}
	return n
}

func TestRecordsCostNoAllocation(t *testing.T) {
	for name, path := range emitPaths {
		t.Run(name, func(t *testing.T) { expectNoAllocation(t, path) })
	}
}

func expectNoAllocation(t *testing.T, emitTo func(*collector.Collector) func([]byte, int)) {
	const keys = 10_000
	dir := t.TempDir()
	c := newCollector(dir)
	emit, key := emitTo(c), make([]byte, 0, 32)
	if allocs := testing.AllocsPerRun(2, func() {
		for i := range int64(keys) {
			emit(strconv.AppendInt(key, i, 10), 1)
		}
	}); allocs > 0 {
		t.Errorf("emitting %d records allocates %v times", keys, allocs)
	}

	path := filepath.Join(dir, "output")
	stats, err := c.Finish(path)
	info, statErr := os.Stat(path)
	if err := cmp.Or(err, statErr); err != nil {
		t.Fatal(err)
	}
	if allocs := testing.AllocsPerRun(2, func() {
		stream, err := (&spill.Merger{Factor: 2}).Merge([]spill.Run{{Path: path, Offset: info.Size() - stats.Bytes, Length: stats.Bytes}})
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()
		if n := total(counting.groups(idleTask(), &spill.Groups{Stream: stream}, stream.Progress)); n != 3*keys {
			t.Errorf("the values add up to %d", n)
		}
	}); allocs > 50 {
		t.Errorf("reducing %d groups allocates %v times", keys, allocs)
	}
}

func BenchmarkEmit(b *testing.B) {
	text := bytes.Repeat([]byte("the quick brown fox jumps over a lazy dog "), 4)
	for name, path := range emitPaths {
		b.Run(name, func(b *testing.B) {
			emit := path(newCollector(b.TempDir()))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				emit(text[i&63:][:1+i&7], 1)
			}
		})
	}
}

func TestDescendingKeepsGroups(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, number := rapid.StringOfN(rapid.RuneFrom([]rune("\x00\x01a")), 0, 3, -1), rapid.IntRange(0, 2)
		groupsByFirst(t, Descending(SecondarySort(String, Int)), text, number)
		groupsByFirst(t, Descending(SecondarySort(Int, Int)), number, number)
	})
}

func groupsByFirst[A comparable](t *rapid.T, c Codec[Pair[A, int]], firsts *rapid.Generator[A], seconds *rapid.Generator[int]) {
	draw := func() Pair[A, int] { return Pair[A, int]{firsts.Draw(t, "first"), seconds.Draw(t, "second")} }
	a, b := draw(), draw()
	if same := c.sameGroup(); same == nil || same(c.Append(nil, a), c.Append(nil, b)) != (a.First == b.First) {
		t.Errorf("%#v and %#v are grouped wrongly", a, b)
	}
}

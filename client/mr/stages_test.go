package mr_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/client/mr/mrtest"
)

type lines = iter.Seq2[int64, []byte]

const (
	framework = "Map-Reduce Framework"
	splitSize = "mapreduce.input.fileinputformat.split.maxsize="
	compress  = "mapreduce.output.fileoutputformat.compress"
)

// with returns Options whose configuration is the given key=value settings.
func with(settings ...string) mr.Options {
	opts := mr.Options{Config: map[string]string{}}
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		opts.Config[key] = value
	}
	return opts
}

func fails(t *testing.T, job *mr.Job, files mrtest.Files, opts mr.Options, want ...string) {
	t.Helper()
	_, err := mrtest.Try(t, job, files, opts)
	for _, w := range want {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Errorf("got %v; want %q", err, w)
		}
	}
}

func words(_ *mr.Task, text lines, emit func([]byte, int)) error {
	for _, line := range text {
		for word := range bytes.FieldsSeq(line) {
			emit(word, 1)
		}
	}
	return nil
}

func sum(_ *mr.Task, groups iter.Seq[*mr.Group[[]byte, int]], emit func([]byte, int)) error {
	for g := range groups {
		total := 0
		for n := range g.Values() {
			total += n
		}
		emit(g.Key, total)
	}
	return nil
}

func counting() mr.Stages[[]byte, int] {
	return mr.Stages[[]byte, int]{Map: mr.Map(mr.Lines, words), Key: mr.Bytes, Value: mr.Int, Reduce: mr.Reduce(sum, mr.Text(mr.Bytes, mr.Int))}
}

func TestOutputDoesNotVaryWithSplitsBuffersCombinersOrCompression(t *testing.T) {
	const seed = 1
	t.Log("seed", seed)
	rng, counts := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	var text, want strings.Builder
	for range 8000 {
		word := fmt.Sprint("word", rng.IntN(1+rng.IntN(900)))
		counts[word]++
		text.WriteString(word + []string{" ", " ", "\n", "\r\n"}[rng.IntN(4)])
	}
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&want, "%s\t%d\n", word, counts[word])
	}
	for name, change := range map[string]func(*mr.Stages[[]byte, int]){
		"plain":         func(*mr.Stages[[]byte, int]) {},
		"Combine":       func(s *mr.Stages[[]byte, int]) { s.Combine = func(a, b int) int { return a + b } },
		"CombineGroups": func(s *mr.Stages[[]byte, int]) { s.CombineGroups = sum },
		"Compare":       func(s *mr.Stages[[]byte, int]) { s.Compare, s.CombineGroups = bytes.Compare, sum },
	} {
		s := counting()
		change(&s)
		var shuffled []int64
		for _, opts := range []mr.Options{
			with(), with("mapreduce.map.output.compress=true"), with(splitSize + "7001"),
			with("io.sort.mb=0.01", "io.sort.factor=2", "mapred.compress.map.output=true", "mapreduce.job.maps=3"),
		} {
			got := mrtest.Run(t, mr.Define(name, "", s), mrtest.Files{"in": text.String()}, opts)
			if combined := got.Counter(framework, "Combine input records") > 0; got.Parts.Text() != want.String() || combined != (name != "plain") {
				t.Errorf("%s with %v: other output, or combining is %v", name, opts.Config, combined)
			}
			shuffled = append(shuffled, got.Counter(framework, "Reduce shuffle bytes"))
		}
		if shuffled[1] > shuffled[0]*2/3 {
			t.Errorf("%s: compression took the shuffle from %d bytes to %d", name, shuffled[0], shuffled[1])
		}
	}
}

type reading = mr.Pair[string, int]

func readings(_ *mr.Task, rows iter.Seq2[[]byte, []byte], emit func(reading, mr.Nothing)) error {
	for name, value := range rows {
		n, err := strconv.Atoi(string(value))
		if err != nil {
			return err
		}
		emit(reading{First: string(name), Second: n}, mr.Nothing{})
	}
	return nil
}

func listReadings(_ *mr.Task, groups iter.Seq[*mr.Group[reading, mr.Nothing]], emit func(string, string)) error {
	for g := range groups {
		var all []int
		for key := range g.All() {
			all = append(all, key.Second)
		}
		emit(g.Key.First, fmt.Sprint(all))
	}
	return nil
}

func TestEveryWayToASecondarySort(t *testing.T) {
	byName := func(key reading, n int) int { return int(mr.String.Hash([]byte(key.First))) % n }
	sameName := func(a, b reading) bool { return a.First == b.First }
	for name, s := range map[string]mr.Stages[reading, mr.Nothing]{
		"SecondarySort": {Key: mr.SecondarySort(mr.String, mr.Descending(mr.Int))},
		"Compare": {Key: mr.JSON[reading](), Partition: byName, SameGroup: sameName, Compare: func(a, b reading) int {
			return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Second, a.Second))
		}},
		"SortedBy": {Partition: byName, SameGroup: sameName, Key: mr.SortedBy(mr.JSON[reading](), func(dst []byte, r reading) []byte {
			return mr.Int.Append(append(append(dst, r.First...), 0), -r.Second)
		})},
	} {
		s.Map, s.Value, s.Reduce = mr.Map(mr.KeyValueLines, readings), mr.None, mr.Reduce(listReadings, mr.Text(mr.String, mr.String))
		got := mrtest.Run(t, mr.Define(name, "", s), mrtest.Files{"1": "a\t2\nb\t-1\nc\t7\n", "2": "a\t10\nb\t0\na\t-3\nab\t1\n"}, with("mapreduce.job.reduces=2"))
		want := mrtest.Files{"part-r-00000": "a\t[10 2 -3]\nab\t[1]\nc\t[7]\n", "part-r-00001": "b\t[0 -1]\n"}
		if !maps.Equal(got.Parts, want) || got.Counter(framework, "Reduce input groups") != 4 {
			t.Errorf("%s gives %q", name, got.Parts)
		}
	}
}

// describe is a map-only job that calls every method of Task.
var describe = mr.Define("describe", "", mr.Stages[string, int64]{
	Map: mr.Map(mr.Lines.Combined(), func(t *mr.Task, text lines, emit func(string, int64)) error {
		side, err1 := os.ReadFile(t.File("side"))
		inner, err2 := os.ReadFile(t.File("tree/inner"))
		emit(fmt.Sprint("set-up ", t.Config("greeting"), " ", string(side), " ", string(inner)), 0)
		for offset, line := range text {
			t.Counter("Lines", string(line)).Add(1)
			path := t.Split().Path
			emit(path[len(path)-1:], offset)
			mr.Named(t, string(line), mr.AsJSONLines[[]int64]())(mr.Nothing{}, []int64{offset})
		}
		emit("clean-up", 0)
		return errors.Join(err1, err2)
	}),
	Output: mr.Text(mr.String, mr.Int64),
	Config: map[string]string{"greeting": "hello"},
})

func TestTaskMethods(t *testing.T) {
	opts := with("mapreduce.output.textoutputformat.separator=@")
	opts.Data, opts.Files = map[string][]byte{"side": []byte("data")}, []string{mrtest.Write(t, mrtest.Files{"inner": "file"}) + "#tree"}
	got := mrtest.Run(t, describe, mrtest.Files{"a": "x\ny\n", "b": "\xEF\xBB\xBFx", "c": ""}, opts)
	want := mrtest.Files{"part-m-00000": "set-up hello data file@0\na@0\na@2\nb@0\nclean-up@0\n", "x-m-00000": "[0]\n[0]\n", "y-m-00000": "[2]\n"}
	if !maps.Equal(got.Parts, want) || got.Counter("Lines", "x") != 2 {
		t.Errorf("got %q and %v", got.Parts, got.Counters)
	}
	fails(t, describe, mrtest.Files{"a": "../up\n"}, opts, `the output name "../up"`)
	fails(t, describe, mrtest.Files{"a": "part\n"}, opts, "already in use")
	var many strings.Builder
	for i := range 130 {
		fmt.Fprintln(&many, i)
	}
	fails(t, describe, mrtest.Files{"a": many.String()}, opts, "limit of 120 counters")
	fails(t, describe, nil, with("mapreduce.job.reduces=1"), "map-only")
}

// A list is a custom output format, as a user would write one.
type list struct{ io.Writer }

func (l list) Write(offset int64, record string) error {
	_, err := fmt.Fprintf(l.Writer, "%d=%s;", offset, record)
	return err
}

func (l list) Close() error {
	_, err := io.WriteString(l.Writer, "end\n")
	return err
}

func TestFormatsOfOnesOwn(t *testing.T) {
	const size = 3
	fixed := mr.NewInput(true, func(_ *mr.Task, src *mr.Source, yield func(int64, string) bool) error {
		at := (src.Start + size - 1) / size * size
		_, err := src.Discard(int(at - src.Start))
		for record := make([]byte, size); err == nil && at < src.End; at += size {
			if _, err = io.ReadFull(src, record); err == nil && !yield(at, string(record)) {
				break
			}
		}
		return err
	})
	out := mr.NewOutput(".list", func(_ *mr.Task, w io.Writer) (mr.RecordWriter[int64, string], error) { return list{w}, nil })
	got := mrtest.Run(t, copyJob(fixed, out), mrtest.Files{"in": "aaabbbcccddd"}, with(splitSize+"7"))
	if want := (mrtest.Files{"part-m-00000.list": "0=aaa;3=bbb;6=ccc;end\n", "part-m-00001.list": "9=ddd;end\n"}); !maps.Equal(got.Parts, want) {
		t.Errorf("got %q", got.Parts)
	}
}

// Values of a fixed size are combined unencoded if they fit a slot of the table.
func TestValuesOfAnyWidthAreCombined(t *testing.T) {
	type two = mr.Pair[int, int]
	type three = mr.Pair[two, int]
	twos, addTwos := mr.PairOf(mr.Int, mr.Int), func(a, b two) two { return two{First: a.First + b.First, Second: a.Second + b.Second} }
	addThrees := func(a, b three) three { return three{First: addTwos(a.First, b.First), Second: a.Second + b.Second} }
	if got, want := combined(t, twos, two{First: 1, Second: 2}, addTwos), "a\t3\t6\nb\t1\t2\n"; got != want {
		t.Errorf("got %q; want %q", got, want)
	}
	if got, want := combined(t, mr.PairOf(twos, mr.Int), three{First: two{First: 1, Second: 2}, Second: 3}, addThrees), "a\t3\t6\t9\nb\t1\t2\t3\n"; got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}

func combined[V any](t *testing.T, codec mr.Codec[V], each V, combine func(a, b V) V) string {
	t.Helper()
	mapper := mr.Map(mr.Lines, func(mapTask *mr.Task, text lines, emit func([]byte, V)) error {
		return words(mapTask, text, func(word []byte, _ int) { emit(word, each) })
	})
	job := mr.Define("combined", "", mr.Stages[[]byte, V]{Map: mapper, Key: mr.Bytes, Value: codec, Combine: combine})
	return mrtest.Run(t, job, mrtest.Files{"in": "a b a a"}, with()).Parts.Text()
}

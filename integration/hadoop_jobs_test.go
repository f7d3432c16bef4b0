//go:build peers

package integration

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tusk/tusk/client/mr"
)

// interop has real Hadoop do what each line says: see Interop.java.
func (c *cluster) interop(script ...[]string) {
	c.t.Helper()
	var text strings.Builder
	for _, words := range script {
		fmt.Fprintln(&text, strings.Join(words, "\t"))
	}
	c.writeLocal("script", []byte(text.String()))
	peers(c.t, c.Work, "hadoop-jar", javaJar(c.t, "Interop"), "Interop", "script")
}

// sameParts compares two local output directories, part by part.
func (c *cluster) sameParts(ours, hadoops string) {
	c.t.Helper()
	parts := func(dir string) (texts []string) {
		files := c.outputs(dir)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if strings.HasPrefix(name, "part") {
				texts = append(texts, strings.Split(files[name]+"(end of part)", "\n")...)
			}
		}
		return texts
	}
	got, want := parts(ours), parts(hadoops)
	for i := range want {
		if i == len(got) || got[i] != want[i] {
			c.t.Errorf("%s differs from Hadoop's at line %d:\n got %q\nwant %q", ours, i, got[i:min(i+4, len(got))], want[i:min(i+4, len(want))])
			return
		}
	}
	if len(got) != len(want) || len(want) < 10 {
		c.t.Errorf("%s has %d lines, and Hadoop's %d", ours, len(got), len(want))
	}
}

// generate writes a local file of n lines, from a fixed seed.
func (c *cluster) generate(name string, n int, line func(pick func(...string) string, rng *rand.Rand) string) {
	const seed = 1
	c.t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	var text strings.Builder
	for range n {
		fmt.Fprintln(&text, line(func(from ...string) string { return from[rng.IntN(len(from))] }, rng))
	}
	c.writeLocal(name, []byte(text.String()))
}

type rankedReading = mr.Pair[[]byte, int64]

var rankKey = mr.SecondarySort(mr.Bytes, mr.Descending(mr.Int64))

var rankReadings = mr.Define("rank", "", mr.Stages[rankedReading, mr.Nothing]{
	Map: mr.Map(mr.KeyValueLines, func(_ *mr.Task, rows iter.Seq2[[]byte, []byte], emit func(rankedReading, mr.Nothing)) error {
		for name, number := range rows {
			n, err := strconv.ParseInt(string(number), 10, 64)
			if err != nil {
				return err
			}
			emit(rankedReading{First: name, Second: n}, mr.Nothing{})
		}
		return nil
	}),
	Key: rankKey, Value: mr.None,
	Reduce: mr.Reduce(func(_ *mr.Task, groups iter.Seq[*mr.Group[rankedReading, mr.Nothing]], emit func(rankedReading, float64)) error {
		for g := range groups {
			place := 0.0
			for key := range g.All() {
				emit(key, place/7)
				place++
			}
		}
		return nil
	}, mr.Text(rankKey, mr.Float64)),
})

func TestHadoopOrdersAndAggregatesAsWeDo(t *testing.T) {
	t.Parallel()
	c := newHome(t)
	c.generate("readings", 3000, func(pick func(...string) string, rng *rand.Rand) string {
		return fmt.Sprint(pick("", "a", "é", "a\x00"), pick("", "b", "日本"), "\t", rng.Int64N(1<<40)>>rng.IntN(40)-50)
	})
	c.generate("fields", 2000, func(pick func(...string) string, rng *rand.Rand) string {
		return pick("a", "ab", "abc", "é🐘", "Bc") + ":" + pick("", "-") + pick("1", "007", "10", "9", "2.5", "2.25", "31x", "123456789012345678901") +
			pick(":x", ":yz", ":y:z", ":zy") + fmt.Sprint(":", rng.IntN(3))
	})
	c.generate("values", 2000, func(pick func(...string) string, rng *rand.Rand) string {
		return pick("LongValueSum", "LongValueMax", "LongValueMin", "DoubleValueSum", "StringValueMax", "StringValueMin", "UniqValueCount", "ValueHistogram") +
			pick(":a", ":b", ":c:d") + fmt.Sprint("\t", 100_000*(rng.IntN(30)-5))
	})
	const reducers = "mapreduce.job.reduces=3"
	script := [][]string{{"secondary", "readings", "h-secondary", reducers}, {"aggregate", "values", "h-aggregate", reducers}}
	// Each sort order ends with the whole key, because Hadoop does not define the order of ties.
	for i, options := range [][2]string{{"-k1,1", "-k2,2nr -k1"}, {"-k1.2,1.2 -k3,4", "-r -k3.1,3.1 -k2,2n -k1"}, {"", "-k1,2 -k4r -k1"}, {"-k5 -k2.2", "-k1.2,2.1 -k1"}} {
		settings := []string{
			reducers, "mapreduce.map.output.key.field.separator=:",
			"mapreduce.partition.keypartitioner.options=" + options[0], "mapreduce.partition.keycomparator.options=" + options[1],
		}
		script = append(script, append([]string{"fields", "fields", fmt.Sprint("h-fields", i)}, settings...))
		c.prints(fmt.Sprintf("mrjob streaming --local -D '%s' -D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator -partitioner KeyFieldBasedPartitioner "+
			"-input fields -output fields%d -mapper cat", strings.Join(settings, "' -D '"), i), "")
	}
	c.prints("mrjob streaming --local -D "+reducers+" -D mapreduce.job.maps=3 -input values -output aggregate -mapper cat -reducer aggregate", "")
	_, err := rankReadings.RunLocal(t.Context(), mr.Options{
		Inputs: []string{filepath.Join(c.Work, "readings")}, Output: filepath.Join(c.Work, "secondary"), Config: map[string]string{"mapreduce.job.reduces": "3"},
	})
	check(t, err)

	c.interop(script...)
	for _, words := range script {
		c.sameParts(strings.TrimPrefix(words[2], "h-"), words[2])
	}
}

func TestHadoopReadsOurFilesAndWeReadIts(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	row := 0
	line := func(pick func(...string) string, rng *rand.Rand) string {
		row++
		return fmt.Sprint(1_000_000+row, "\t", strings.Repeat(pick("é", "word ", "\t"), rng.IntN(60)), rng.Uint64())
	}
	c.generate("large", 12_000, line) // more than a block of any format
	c.generate("small", 50, line)     // for compressing one record at a time

	const copyJob = "mrjob streaming --local -inputformat KeyValueTextInputFormat -reducer NONE "
	var script [][]string
	source := map[string]string{}
	for _, codec := range []string{"gzip", "deflate", "bzip2", "snappy", "lz4"} {
		for unit, in := range map[string]string{"STREAM": "large", "BLOCK": "large", "RECORD": "small", "NONE": "large"} {
			if unit == "NONE" && codec != "gzip" {
				continue
			}
			name, format := codec+"-"+unit, "-D mapred.output.compression.type="+unit+" -outputformat SequenceFileOutputFormat"
			if source[name] = in; unit == "STREAM" {
				format = ""
			}
			c.prints(fmt.Sprintf("%s -D mapred.output.compress=true -D mapred.output.compression.codec=%s %s -input %s -output ours/%s", copyJob, codec, format, in, name), "")
			script = append(script, []string{"text", "ours/" + name + "/part*", "read/" + name}, []string{"write", in, "theirs/" + name, codec, unit})
		}
	}
	c.prints("mkdir read theirs", "")
	c.interop(script...)
	c.ok("hdfs put theirs /")

	for name, in := range source {
		want, format := c.readLocal(in), "SequenceFileAsTextInputFormat"
		if strings.HasSuffix(name, "STREAM") {
			format = "KeyValueTextInputFormat"
		}
		if c.readLocal("read/"+name) != want {
			t.Errorf("Hadoop misreads our %s", name)
		}
		c.prints("hdfs text '/theirs/"+name+"*'", want)
		c.prints(fmt.Sprintf("mrjob streaming --local -D mapreduce.job.maps=5 -inputformat %s -input 'theirs/%s*' -output split/%[2]s && cat split/%[2]s/part*", format, name), want)
	}

	// This build of Hadoop has no zstd codec, so the zstd command checks those files instead.
	want := c.readLocal("large")
	c.prints(copyJob+"-D mapred.output.compress=true -D mapred.output.compression.codec=ZStandardCodec -input large -output zstd && zstd -dc zstd/part-00000.zst", want)
	c.prints("(zstd <large; zstd -19 <small) >both.zst && "+copyJob+"-input both.zst -output both && cat both/part*", want+c.readLocal("small"))
}

func TestHadoopStreamingScriptsInPythonRunUnchanged(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2")
	c.put("/in", []byte(bears))
	c.writeLocal("words.py", []byte("def words(line: str) -> list[str]:\n    return line.split()\n"))
	c.writeLocal("mapper.py", []byte(`#!/usr/bin/env python3
import sys
from words import words
for line in sys.stdin:
    for word in words(line):
        print(word, 1, sep="\t")
`))
	c.writeLocal("reducer.py", []byte(`import itertools, sys
rows = (line.rstrip("\n").split("\t") for line in sys.stdin)
for word, group in itertools.groupby(rows, lambda row: row[0]):
    print(word, sum(int(n) for _, n in group), sep="\t")
`))
	const job = "mrjob streaming -D mapreduce.map.maxattempts=1 -input /in -mapper mapper.py -combiner 'python3 reducer.py' -reducer 'python3 reducer.py' "
	c.prints(job+"-files mapper.py,reducer.py,words.py -output /out && hdfs cat /out/part-00000", bearCounts)
	c.says(job+"-files mapper.py,reducer.py -output /failed", 1, "/in:0+", "No module named 'words'")
}

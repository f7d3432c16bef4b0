package integration

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/gendata"
)

const (
	bears      = "Dear Bear River\nCar Car River\nDeer Car Bear\n"
	bearCounts = "Bear\t2\nCar\t3\nDear\t1\nDeer\t1\nRiver\t2\n"
)

func TestThreeCommandsWithNothingSetUp(t *testing.T) {
	t.Parallel()
	c := newHome(t)
	c.writeLocal("input.txt", []byte(bears))

	if note := c.ok("hdfs put input.txt /").Stderr; strings.Count(note, "\n") != 1 || !strings.Contains(note, "tusk down") {
		t.Errorf("want one line that says how to stop the cluster, got:\n%s", note)
	}
	job := c.ok("mrjob jar wordcount /input.txt /output")
	if quiet := c.ok("hdfs get /output ."); quiet.Stdout+quiet.Stderr != "" {
		t.Errorf("get printed %+v", quiet)
	}

	if got := c.outputs("output"); !maps.Equal(got, map[string]string{"_SUCCESS": "", "part-r-00000": bearCounts}) {
		t.Errorf("output holds %q", got)
	}
	for _, want := range []string{`job_\d+_\d+`, `map 100% reduce 100%`, `Counters: \d+`, `\t\tMap input records=3\n`, `\t\tReduce output records=5\n`} {
		if !regexp.MustCompile(want).MatchString(job.Stderr) {
			t.Errorf("the job's report lacks %q:\n%s", want, job.Stderr)
		}
	}
	if job.Stdout != "" {
		t.Errorf("the job printed on stdout: %s", job.Stdout)
	}
	if got := c.ok("hdfs ls -C /").Stdout; got != "/input.txt\n/output\n" {
		t.Errorf("the job left more than its output:\n%s", got)
	}
}

// outputs returns the files of a local directory.
func (c *cluster) outputs(dir string) map[string]string {
	c.t.Helper()
	entries, err := os.ReadDir(filepath.Join(c.Work, dir))
	check(c.t, err)
	files := map[string]string{}
	for _, e := range entries {
		files[e.Name()] = c.readLocal(filepath.Join(dir, e.Name()))
	}
	return files
}

func variedText() []byte { return gendata.Varied(1, 24<<20) }

// hadoopParts are the digests of the parts that Hadoop 3.4.2 makes of variedText with three
// reducers. TestHadoopGivesTheRecordedParts checks them against real Hadoop.
var hadoopParts = map[string]string{
	"_SUCCESS":     "e3b0c44298fc1c14",
	"part-r-00000": "2f052c0ffb7c710e",
	"part-r-00001": "0d84468a4911baf0",
	"part-r-00002": "9de9a70eb9e068d6",
}

func digests(files map[string]string) map[string]string {
	sums := map[string]string{}
	for name, data := range files {
		sums[name] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(data)))
	}
	return sums
}

func TestWordCountGivesHadoopsParts(t *testing.T) {
	c := up(t, "--namenodes 3 --workers 5 --block-size 1MiB")
	c.put("/in", variedText())

	job := c.ok("mrjob jar wordcount -D mapreduce.job.reduces=3 -D mapreduce.map.speculative=false /in /out")
	c.ok("hdfs get /out .")
	if got := digests(c.outputs("out")); !maps.Equal(got, hadoopParts) {
		t.Errorf("the parts are %v, and Hadoop's %v", got, hadoopParts)
	}
	if maps, local := counter(job, "Launched map tasks"), counter(job, "Data-local map tasks"); maps != 24 || local*100 < maps*95 {
		t.Errorf("%d of %d maps were data-local; want 95%% of 24", local, maps)
	}
}

// countWords is the simplest possible word count, with the output of one reducer.
func countWords(text []byte) string {
	counts := map[string]int{}
	isBlank := func(r rune) bool { return strings.ContainsRune(" \t\n\r\f", r) }
	for word := range bytes.FieldsFuncSeq(bytes.TrimPrefix(text, []byte("\ufeff")), isBlank) {
		counts[string(word)]++
	}
	var out strings.Builder
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&out, "%s\t%d\n", word, counts[word])
	}
	return out.String()
}

func TestTinyBuffersGiveTheSameOutput(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 1MiB")
	text := gendata.Varied(2, 3<<20)
	c.put("/in", text)

	roomy := c.ok("mrjob jar wordcount /in /roomy")
	tiny := c.ok("mrjob jar wordcount -D mapreduce.task.io.sort.mb=0.05 -D mapreduce.task.io.sort.factor=3 /in /tiny")
	want := []byte(countWords(text))
	c.holds("/roomy/part-r-00000", want)
	c.holds("/tiny/part-r-00000", want)
	if few, many := counter(roomy, "Spilled Records"), counter(tiny, "Spilled Records"); many < 3*few {
		t.Errorf("tiny buffers spilled %d records, and roomy ones %d; want far more", many, few)
	}
}

func TestOutputIsReplacedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	c.put("/a", []byte("one\n"))
	c.put("/b", []byte("two\n"))
	c.ok("mrjob jar wordcount /a /out")

	c.refused("mrjob jar wordcount /b /out", "/out", "exists", "--overwrite")
	c.refused("mrjob jar wordcount --overwrite /out/part-r-00000 /out", "/out")
	c.refused("mrjob jar wordcount --overwrite /a /b", "/b")
	c.refused("mrjob jar wordcount --overwrite /missing /out", "/missing")
	c.holds("/out/part-r-00000", []byte("one\t1\n"))
	c.holds("/b", []byte("two\n"))

	c.ok("mrjob jar wordcount --overwrite hdfs://" + c.nodes("namenode")[0].Addr + "/b /out")
	c.holds("/out/part-r-00000", []byte("two\t1\n"))
}

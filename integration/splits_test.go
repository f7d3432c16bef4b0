package integration

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"testing"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/client/mr/mrtest"
)

// numbered writes each line behind its offset.
var numbered = mr.Define("numbered", "", mr.Stages[int64, []byte]{
	Map: mr.Map(mr.Lines, func(_ *mr.Task, lines iter.Seq2[int64, []byte], emit func(int64, []byte)) error {
		for offset, line := range lines {
			emit(offset, line)
		}
		return nil
	}),
	Key: mr.Int64, Value: mr.Bytes,
})

func TestEverySplitSizeGivesTheRecordsOfAnUnsplitRead(t *testing.T) {
	t.Parallel()
	lines := []string{"a", "", "", "b c", strings.Repeat("long ", 6), "", "last"}
	for _, end := range []string{"\n", "\r", "\r\n"} {
		var text, want string
		for _, line := range lines {
			text, want = text+line+end, want+fmt.Sprintf("%d\t%s\n", len(text), line)
		}
		for size := 1; size <= len(text); size++ {
			config := map[string]string{"mapreduce.input.fileinputformat.split.maxsize": strconv.Itoa(size), "mapreduce.task.io.sort.mb": "0.01"}
			if got := mrtest.Run(t, numbered, mrtest.Files{"in": text}, mr.Options{Config: config}).Parts.Text(); got != want {
				t.Errorf("%q in splits of %d gives %q", text, size, got)
			}
		}
	}
}

func TestLinesCrossTheEdgesOfRealBlocks(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 512")
	for name, end := range map[string]string{"lf": "\n", "cr": "\r", "crlf": "\r\n"} {
		// The first line's end straddles or touches a block's edge, and the third
		// line covers whole blocks.
		lines := []string{strings.Repeat("a", 511), "b c", strings.Repeat("long ", 300), "", "", "d b", "last"}
		text := []byte(strings.Join(lines, end))
		c.put("/"+name, text)
		for i, size := range []string{"maxsize=171", "maxsize=511", "maxsize=512", "minsize=513", "minsize=1000000"} {
			out := fmt.Sprintf("/%s-%d", name, i)
			job := c.ok("mrjob jar wordcount -D mapreduce.input.fileinputformat.split." + size + " /" + name + " " + out)
			c.holds(out+"/part-r-00000", []byte(countWords(text)))
			if got := counter(job, "Map input records"); got != len(lines) {
				t.Errorf("%s with %s: %d records, want %d", name, size, got, len(lines))
			}
		}
	}
}

package examples

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/client/mr/mrtest"
	"github.com/tusk/tusk/examples/join"
)

// run runs a command line in a directory of files, and returns the parts in "out".
// Nothing else may be left behind.
func run(t *testing.T, files mrtest.Files, line string) (mrtest.Files, error) {
	t.Helper()
	t.Chdir(mrtest.Write(t, files))
	before, _ := os.ReadDir(".")
	args := strings.Fields(line)
	i := slices.IndexFunc(Programs(), func(p *mr.Program) bool { return p.Name == args[0] })
	err := Programs()[i].Run(t.Context(), mr.Invocation{Args: append([]string{"--local"}, args[1:]...)})
	var parts mrtest.Files
	if err == nil {
		parts = mrtest.Read(t, "out")
		_ = os.RemoveAll("out")
	}
	if after, _ := os.ReadDir("."); len(after) != len(before) {
		t.Errorf("%s left %v", line, after)
	}
	return parts, err
}

func gives(t *testing.T, files mrtest.Files, line, want string) {
	t.Helper()
	if got, err := run(t, files, line); err != nil || !maps.Equal(got, mrtest.Files{"part-r-00000": want}) {
		t.Errorf("%s gives %q, %v; want %q", line, got, err, want)
	}
}

func fails(t *testing.T, files mrtest.Files, line, want string) {
	t.Helper()
	if _, err := run(t, files, line); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", line, err, want)
	}
}

func TestGrep(t *testing.T) {
	files := mrtest.Files{"in": "dfs.b dfs.a\nother dfs.c dfs.c\n"}
	gives(t, files, `grep -D mapreduce.job.reduces=3 in out dfs\.(\w)`, "2\tdfs.c\n1\tdfs.a\n1\tdfs.b\n")
	gives(t, files, `grep in out dfs\.(\w) 1`, "2\tc\n1\ta\n1\tb\n")
	gives(t, files, "grep in out absent", "")
	gives(t, mrtest.Files{"in": "java -Da=b"}, "grep in out -- -Da=.", "1\t-Da=b\n")
	fails(t, files, "grep in out dfs 1", "from 0 to 0")
}

func TestJoin(t *testing.T) {
	files := mrtest.Files{"left": "1\tone\n2\ttwo\n1\tuno\n\n", "right": "1\tz\tmore\n3\tx\n\n", "more": "1\ty\n"}
	gives(t, files, "join left right,more out", "1\tone\ty\n1\tuno\ty\n1\tone\tz\tmore\n1\tuno\tz\tmore\n")
	fails(t, files, "join left right more out", "takes 2 inputs")
}

func TestJoinIgnoresTheEmptyRowsOfASpreadsheet(t *testing.T) {
	const empty = "\t\t\n \t \n\t\n\"\"\t\"\"\n"
	files := mrtest.Files{"left": empty + "1\tone\n" + empty, "right": "1\tz\n" + empty}
	gives(t, files, "join left right out", "1\tone\tz\n")
}

func TestJoinNamesATableWithAnotherSeparator(t *testing.T) {
	const comma = "-D key.value.separator.in.input.line=,"
	const combined = "-D mapreduce.job.inputformat.class=CombineTextInputFormat"
	files := mrtest.Files{
		"tabs": "Sales, 2026\n1\tone\n2\ttwo, too\n4\tx\n5\ty\n",
		"keys": "1\nSmith, J\n3\n", "names": "1,z\n", "named": "1,z\tx\n",
		"commas": "Title\n1,z\n,\n2,y\n", "semicolons": "1;z,5\n", "bars": "1|z\n", "quoted": `"1","z"`,
	}
	for name, cause := range map[string]string{"commas": `","`, "semicolons": `";"`, "bars": `"|"`, "quoted": `","`} {
		want := "/" + name + ": the fields seem to be separated by " + cause
		fails(t, files, "join tabs "+name+" out", want)
		fails(t, files, "join "+name+" tabs out", want)
		fails(t, files, "join tabs keys,"+name+",named out "+combined, want)
	}
	fails(t, files, "join commas tabs out "+comma, `/tabs: the fields seem to be separated by "\t"`)
	gives(t, files, "join commas names out "+comma, "1\tz\tz\n")
	gives(t, files, "join tabs keys out", "1\tone\t\n")
	gives(t, files, "join names named out --literal", "1,z\t\tx\n")
}

func TestJoinAsksWhatQuotesAndBlanksMean(t *testing.T) {
	files := mrtest.Files{
		"plain": "1\tone\n" + `say "a"` + "\t" + `"two" of 3"` + "\n",
		"every": `"1"	"z"	"a	b"	""`, "some": "1\ty\n" + `"say ""a"""	x`,
		"padded": "2\ty\n 1 \t z\n", "broken": "1\t\"first line\nsecond\"\n",
	}
	fails(t, files, "join plain every out", "/every: the line at offset 0")
	fails(t, files, "join some plain out", "has its key in quotes")
	gives(t, files, "join plain every out --clean", `1	one	z	"a	b"	`+"\n")
	gives(t, files, "join plain some out --clean", "1\tone\ty\n"+`say "a"	"two" of 3"	x`+"\n")
	gives(t, files, "join plain some out --literal", "1\tone\ty\n")

	fails(t, files, "join plain padded out", `/padded: the line at offset 4, " 1 \t z", has blanks around its key`)
	gives(t, files, "join plain padded out --clean", "1\tone\t z\n")

	fails(t, files, "join plain broken out", "opens a quote and does not close it")
	fails(t, files, "join plain broken out --clean", "opens a quote and does not close it")
	gives(t, files, "join plain broken out --literal", "1\tone\t\"first line\n")
}

func TestJoinWarnsWhenNoKeyMatches(t *testing.T) {
	t.Chdir(mrtest.Write(t, mrtest.Files{"left": "1\tone\n", "blanks": "1 z\n"}))
	for right, warns := range map[string]bool{"blanks": true, "left": false} {
		var stderr strings.Builder
		args := []string{"--local", "left", right, right + ".out"}
		err := join.Program.Run(t.Context(), mr.Invocation{Args: args, Stderr: &stderr})
		if err != nil || strings.Contains(stderr.String(), "no key of left is in "+right) != warns {
			t.Errorf("joined with %s: %v, and it printed\n%s", right, err, &stderr)
		}
	}
}

func TestSortEndsALineAtACRUnlessToldOtherwise(t *testing.T) {
	files := mrtest.Files{"in": "\ufeffc\r\nb\ra\n", "lf.xml": `<configuration><property>
		<name>textinputformat.record.delimiter</name><value>&#10;</value></property></configuration>`}
	gives(t, files, "sort in out", "a\nb\nc\n")
	gives(t, files, "sort in out -conf lf.xml -D tusk.input.raw=true", "b\ra\n\ufeffc\r\n")
}

func TestSortGivesATotalOrderInEvenParts(t *testing.T) {
	const seed, n = 1, 20_000
	t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	lines := []string{"", "", "a\tb", "a\tb", "a b", "\xff\x00"}
	for len(lines) < n {
		lines = append(lines, fmt.Sprintf("%s%x", strings.Repeat("shared", 10), rng.Uint32()))
	}
	sorted := strings.Join(slices.Sorted(slices.Values(lines)), "\n") + "\n"
	for name, text := range map[string]string{"shuffled": strings.Join(lines, "\n"), "sorted": sorted} {
		for _, reducers := range []int{1, 2, 7} {
			parts, err := run(t, mrtest.Files{"in": text}, fmt.Sprint("sort in out -D mapreduce.job.maps=3 -D mapreduce.job.reduces=", reducers))
			if err != nil || parts.Text() != sorted || len(parts) != reducers {
				t.Errorf("%s lines with %d reducers: %d parts out of order, %v", name, reducers, len(parts), err)
			}
			for part, text := range parts {
				if got := strings.Count(text, "\n"); got > n/reducers*5/4 {
					t.Errorf("%s lines: %s of %d has %d", name, part, reducers, got)
				}
			}
		}
	}
	for in, want := range map[string]string{"": "", "b\na\nb\nb": "a\nb\nb\nb\n"} {
		if parts, err := run(t, mrtest.Files{"in": in}, "sort in out -D mapreduce.job.reduces=9"); err != nil || parts.Text() != want {
			t.Errorf("%q gives %q, %v", in, parts, err)
		}
	}
}

func TestRecordsCostNoAllocation(t *testing.T) {
	const records = 100_000
	var text strings.Builder
	for i := range records {
		fmt.Fprintf(&text, "%d.25\t%d\n", i, i%100)
	}
	files := mrtest.Files{"data.txt": text.String(), "centroid.txt": "0 0\n9 9\n"}
	for _, line := range []string{"wordcount data.txt out", "sort data.txt out -D mapreduce.job.reduces=2", "kmeans . out --max-iterations 1", "join centroid.txt data.txt out"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := run(t, files, line)
		runtime.ReadMemStats(&after)
		if allocs := after.Mallocs - before.Mallocs; err != nil || allocs > records/5 {
			t.Errorf("%s allocates %d times for %d records, %v", line, allocs, records, err)
		}
	}
}

func TestKMeans(t *testing.T) {
	files := mrtest.Files{
		"d/data.txt": "1\n2\n\n4\r\n 10 \n11\n-0.5e1", "d/centroid.txt": "\ufeff1000000\n2\n\n1\n",
		"plane/data.txt": "0,0,\n,,\n0 1\n1, 0\n9\t9\n", "other/centroid.txt": "8,8\n1,1\n", "none/data.txt": "",
	}
	gives(t, files, "kmeans d out", "-0.6666666666666666\t3\n8.333333333333334\t3\n1000000\t0\n")
	gives(t, files, "kmeans d/ out --members -D mapreduce.job.maps=4", "-0.6666666666666666\t-5 1 2\n8.333333333333334\t4 10 11\n1000000\t\n")
	gives(t, files, "kmeans d out --max-iterations 1", "-2\t2\n6.75\t4\n1000000\t0\n")
	gives(t, files, "kmeans d out --epsilon 5 --members", "-2\t-5 1\n6.75\t2 4 10 11\n1000000\t\n")
	gives(t, files, "kmeans plane out other", "0.3333333333333333,0.3333333333333333\t3\n9,9\t1\n")
	gives(t, files, "kmeans none out other/centroid.txt", "1,1\t0\n8,8\t0\n")

	fails(t, files, "kmeans d other", "already exists")
	fails(t, files, "kmeans plane out", "plane/centroid.txt does not exist")
	fails(t, files, "kmeans d out none/data.txt", "holds no centres")
	fails(t, files, "kmeans d out other", `d/data.txt: the line at offset 0, "1", is not a point: it has 1 coordinates`)
	for _, bad := range []string{"x", "NaN", "1,,2", ",1", "1;2"} {
		fails(t, mrtest.Files{"data.txt": "1\n" + bad, "centroid.txt": "1"}, "kmeans . out", fmt.Sprintf("data.txt: the line at offset 2, %q, is not a point", bad))
	}
}

func TestKMeansDoesNotTakeADecimalCommaForASeparator(t *testing.T) {
	fails(t, mrtest.Files{"data.txt": "1,5\t2,5\n", "centroid.txt": "1,0\t2,0\n"}, "kmeans . out", "decimal mark")
	gives(t, mrtest.Files{"data.txt": "1 ,5,\t2\n3 5\t4\n", "centroid.txt": "0, 0, 0\n"}, "kmeans . out", "2,5,3\t2\n")
}

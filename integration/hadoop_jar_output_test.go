//go:build peers

package integration

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/internal/format/seqfile"
)

const (
	keyValueText = "org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat"
	textOutput   = "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat"
	textClass    = "org.apache.hadoop.io.Text"
)

// comparisons are run both on the cluster and in Hadoop's local runner. In a command, OUT stands for the case's output
// directory. A case's name starts with "+" if it runs only with -all-java.
var comparisons = []struct {
	name     string
	commands []string
}{
	{"wordcount", []string{
		"examples wordcount -Dmapreduce.job.reduces=2 -Dmapreduce.map.output.compress=true in/text OUT",
	}},
	{"+grep", []string{"examples grep in/text/bears OUT [A-Z]e[a-z]+"}},
	{"sort", []string{
		"examples sort -r 1 -inFormat " + keyValueText + " -outKey " + textClass + " -outValue " + textClass +
			" in/left OUT",
	}},
	{"+secondarysort", []string{"examples secondarysort in/pairs OUT"}},
	{"+join", []string{
		"examples join -r 1 -joinOp outer -inFormat " + keyValueText + " -outFormat " + textOutput +
			" -outKey " + textClass + " in/left in/right OUT",
	}},
	{"pi", []string{"examples pi 1 1000"}},
	{"+terasort", []string{
		"examples teragen -Dmapreduce.job.maps=1 5000 OUT/rows",
		"examples terasort -Dmapreduce.job.reduces=2 OUT/rows OUT/sorted",
		"examples teravalidate OUT/sorted OUT/report",
	}},
	{"distcp", []string{"distcp -m 1 in/text OUT"}},
	{"streaming", []string{
		"streaming -input in/right -output OUT -inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat " +
			"-mapper org.apache.hadoop.mapred.lib.InverseMapper -reducer cat",
	}},
	{"OldApi", []string{"jobs OldApi in/text/bears OUT"}},
	{"OwnTypes", []string{"jobs OwnTypes in/text/varied OUT"}},
	{"OwnFormats", []string{"jobs OwnFormats in/text/bears OUT"}},
	{"ManyFiles", []string{"jobs ManyFiles in/text/bears OUT"}},
	{"CacheFiles", []string{
		"jobs CacheFiles -files ABS/file.txt -archives ABS/bundle.zip#bundle -libjars ABS/resources.jar " +
			"in/text/bears OUT",
	}},
	{"Loop", []string{"jobs Loop in/short OUT"}},
	{"+Graph", []string{"jobs Graph in/text/bears OUT"}},
	{"no-input", []string{"jobs Habits in/empty OUT"}},
	{"side-files", []string{"jobs Habits -Dhabit=side-file in/text OUT"}},
	{"own-path", []string{"jobs Habits -Dhabit=own-path in/text/bears OUT"}},
}

// resultLine matches the lines of a driver's standard output that do not depend on time or on the cluster.
var resultLine = regexp.MustCompile(`(?m)^(Estimated value of Pi|\w+=\d).*$`)

func outputIsTheLocalRunners(j *javaCluster) {
	for name, content := range map[string][]byte{
		"local/in/text/bears":  []byte(bears),
		"local/in/text/varied": gendata.Varied(1, 600<<10),
		"local/in/short":       []byte("abc de f\n"),
		"local/in/left":        []byte("a\t1\nb\t2\nd\t4\n"),
		"local/in/right":       []byte("b\ttwo\nc\tthree\nd\tfour\n"),
		"local/in/pairs":       []byte("2 9\n-1 5\n2 -3\n10 0\n-1 4\n"),
		"file.txt":             []byte("from -files\n"),
		"bundle.zip":           zipOf(j.t, map[string][]byte{"entry.txt": []byte("from -archives\n")}),
		"resources.jar":        zipOf(j.t, map[string][]byte{"resource.txt": []byte("from -libjars\n")}),
	} {
		check(j.t, os.MkdirAll(filepath.Join(j.Work, filepath.Dir(name)), 0o755))
		j.writeLocal(name, content)
	}
	check(j.t, os.Mkdir(filepath.Join(j.Work, "local/in/empty"), 0o755))
	j.ok("hdfs mkdir -p /user/hdfs")
	j.ok("hdfs put local/in in")

	for _, comparison := range comparisons {
		name, extra := strings.CutPrefix(comparison.name, "+")
		j.subtest(name, func(j *javaCluster) {
			if extra {
				j.onlyWithAllJava()
			}
			out, compared := "out-"+name, 0
			for _, command := range comparison.commands {
				args := j.arguments(strings.NewReplacer("OUT", out, "ABS", j.Work).Replace(command))
				waitForLocal := j.local().start(args)
				ours, local := j.drivers().start(args)(), waitForLocal()
				check(j.t, local.Err())
				check(j.t, ours.Err())
				if strings.Contains(ours.Stderr, "job_local") {
					j.t.Fatalf("the job did not run on the cluster:\n%s", ours.Stderr)
				}
				got, want := resultLine.FindAllString(ours.Stdout, -1), resultLine.FindAllString(local.Stdout, -1)
				if compared += len(want); !slices.Equal(got, want) {
					j.t.Errorf("the driver prints %q, and with the local runner %q", got, want)
				}
			}
			if strings.Contains(comparison.commands[0], "OUT") {
				j.ok("hdfs get " + out + " .")
				compared += compareTrees(j.t, filepath.Join(j.Work, out), filepath.Join(j.Work, "local", out))
			}
			if compared == 0 {
				j.t.Error("the local runner gave nothing to compare")
			}
		})
	}
}

// compareTrees checks that two directories hold the same files, and returns how many the local runner's holds.
func compareTrees(t *testing.T, ours, local string) int {
	t.Helper()
	got, want := readOutputTree(t, ours), readOutputTree(t, local)
	if g, w := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(g, w) {
		t.Fatalf("the files are %q, and the local runner's are %q", g, w)
	}
	for name := range want {
		if got[name] != want[name] {
			t.Errorf("%s holds %.300q, and the local runner's holds %.300q", name, got[name], want[name])
		}
	}
	return len(want)
}

// readOutputTree returns the files under dir, without the local file system's checksum files. Of a SequenceFile it
// returns the records, because the file's sync markers are random.
func readOutputTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, tree := map[string]string{}, os.DirFS(dir)
	check(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(name) == ".crc" {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		if files[name] = string(data); err != nil || !bytes.HasPrefix(data, []byte("SEQ\x06")) {
			return err
		}
		r, err := seqfile.NewReader(bytes.NewReader(data))
		if err != nil {
			return err
		}
		var records strings.Builder
		for key, value, ok := r.Next(); ok; key, value, ok = r.Next() {
			fmt.Fprintf(&records, "%q %q\n", key, value)
		}
		files[name] = records.String()
		return r.Err()
	}))
	return files
}

func zipOf(t *testing.T, files map[string][]byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for name, content := range files {
		f, err := w.Create(name)
		check(t, err)
		_, err = f.Write(content)
		check(t, err)
	}
	check(t, w.Close())
	return packed.Bytes()
}

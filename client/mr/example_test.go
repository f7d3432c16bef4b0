package mr_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/examples/wordcount"
)

// This job counts the lines of each length.
func ExampleDefine() {
	lengths := func(t *mr.Task, lines iter.Seq2[int64, []byte], emit func(int, int64)) error {
		empty := t.Counter("Lines", "Empty")
		for _, line := range lines {
			if len(line) == 0 {
				empty.Add(1)
			}
			emit(len(line), 1)
		}
		return nil
	}
	sum := func(_ *mr.Task, groups iter.Seq[*mr.Group[int, int64]], emit func(int, int64)) error {
		for length := range groups {
			var total int64
			for n := range length.Values() {
				total += n
			}
			emit(length.Key, total)
		}
		return nil
	}
	job := mr.Define("lengths", "count the lines of each length", mr.Stages[int, int64]{
		Map:     mr.Map(mr.Lines, lengths),
		Key:     mr.Int,
		Value:   mr.Int64,
		Combine: func(a, b int64) int64 { return a + b },
		Reduce:  mr.Reduce(sum, mr.Text(mr.Int, mr.Int64)),
	})
	mr.Main(job)
}

// A driver submits a job and waits for it.
func ExampleCluster_Submit() {
	mr.RunIfTask(wordcount.Job)

	cfg, err := client.LoadConfig()
	if err != nil {
		log.Fatal(err)
	}
	cluster, err := mr.Dial(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	ctx := context.Background()
	run, err := cluster.Submit(ctx, wordcount.Job, mr.Options{
		Inputs: []string{"/books/*.txt"},
		Output: "/counts",
		Config: map[string]string{"mapreduce.job.reduces": "3"},
	})
	if err != nil {
		log.Print(err)
		return
	}
	status, err := run.Wait(ctx, func(s mr.Status) { log.Printf("map %d%% reduce %d%%", s.MapPercent, s.ReducePercent) })
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(status.Counter("Map-Reduce Framework", "Reduce output records"), "distinct words")
}

// runOn runs a job in this process on one input file, and prints the named output files.
func runOn(job *mr.Job, input string, outputs ...string) {
	dir, err := os.MkdirTemp("", "tusk-example-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	in, out := filepath.Join(dir, "in"), filepath.Join(dir, "out")
	if err := os.WriteFile(in, []byte(input), 0o644); err != nil {
		panic(err)
	}
	if _, err := job.RunLocal(context.Background(), mr.Options{Inputs: []string{in}, Output: out}); err != nil {
		panic(err)
	}
	for _, name := range outputs {
		text, err := os.ReadFile(filepath.Join(out, name))
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s:\n%s", name, strings.ReplaceAll(string(text), "\t", " "))
	}
}

// A local run needs no cluster, and uses the same engine.
func ExampleJob_RunLocal() {
	dir, err := os.MkdirTemp("", "tusk-example-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	input := filepath.Join(dir, "input.txt")
	if err := os.WriteFile(input, []byte("deer bear river\ncar car river\n"), 0o644); err != nil {
		panic(err)
	}

	opts := mr.Options{Inputs: []string{input}, Output: filepath.Join(dir, "counts")}
	status, err := wordcount.Job.RunLocal(context.Background(), opts)
	if err != nil {
		panic(err)
	}
	fmt.Println(status.Counter("Map-Reduce Framework", "Reduce output records"), "distinct words")
	// Output: 4 distinct words
}

// This job lists each user's visits in order of time, without sorting them in memory.
func ExampleSecondarySort() {
	type visit struct {
		User, Page string
		Time       int
	}
	type userAndTime = mr.Pair[string, int]
	key := mr.SecondarySort(mr.String, mr.Int)
	byUser := func(_ *mr.Task, visits iter.Seq2[int64, visit], emit func(userAndTime, string)) error {
		for _, v := range visits {
			emit(userAndTime{First: v.User, Second: v.Time}, v.Page)
		}
		return nil
	}
	trail := func(_ *mr.Task, users iter.Seq[*mr.Group[userAndTime, string]], emit func(string, string)) error {
		for user := range users {
			emit(user.Key.First, strings.Join(slices.Collect(user.Values()), " > "))
		}
		return nil
	}
	job := mr.Define("trails", "list each user's pages", mr.Stages[userAndTime, string]{
		Map:    mr.Map(mr.JSONLines[visit](), byUser),
		Key:    key,
		Value:  mr.String,
		Reduce: mr.Reduce(trail, mr.Text(mr.String, mr.String)),
	})

	runOn(job, `{"user": "ada", "time": 20, "page": "cart"}
{"user": "bob", "time": 5, "page": "help"}
{"user": "ada", "time": 3, "page": "home"}`, "part-r-00000")
	// Output:
	// part-r-00000:
	// ada home > cart
	// bob help
}

// This reducer writes the words that occur only once to a file of their own.
func ExampleNamed() {
	words := func(_ *mr.Task, lines iter.Seq2[int64, []byte], emit func(string, int)) error {
		for _, line := range lines {
			for word := range strings.FieldsSeq(string(line)) {
				emit(word, 1)
			}
		}
		return nil
	}
	text := mr.Text(mr.String, mr.Int)
	count := func(t *mr.Task, groups iter.Seq[*mr.Group[string, int]], emit func(string, int)) error {
		emitRare := mr.Named(t, "rare", text)
		for word := range groups {
			if n := len(slices.Collect(word.Values())); n == 1 {
				emitRare(word.Key, n)
			} else {
				emit(word.Key, n)
			}
		}
		return nil
	}
	job := mr.Define("rare", "set rare words aside", mr.Stages[string, int]{
		Map: mr.Map(mr.Lines, words), Key: mr.String, Value: mr.Int, Reduce: mr.Reduce(count, text),
	})

	runOn(job, "car bear car\n", "part-r-00000", "rare-r-00000")
	// Output:
	// part-r-00000:
	// car 2
	// rare-r-00000:
	// bear 1
}

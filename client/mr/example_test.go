package mr_test

import (
	"context"
	"fmt"
	"iter"
	"log"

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

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// holding starts a cluster of three workers, and puts a local file in it as /in.
func (b *bench) holding(input string) (cluster, error) {
	c, err := b.up("--workers", "3")
	if err != nil {
		return c, err
	}
	return c, c.run("hdfs", "put", input, "/in")
}

func streamingCat(b *bench) error {
	input, err := b.words(b.size)
	if err != nil {
		return err
	}
	c, err := b.holding(input)
	if err != nil {
		return err
	}
	times, err := b.race(
		c.job("streaming", "-D", "mapreduce.output.textoutputformat.separator=",
			"-input", "/in", "-output", "/out", "-mapper", "cat", "-reducer", "NONE"),
		contender{
			name:  "hdfs cp",
			reset: func() error { return c.run("hdfs", "rm", "-skipTrash", "-f", "/copy") },
			work:  func() error { return c.run("hdfs", "cp", "/in", "/copy") },
		})
	if err != nil {
		return err
	}
	b.report.atMost("Streaming cat", times[0], 2, times[1])
	return c.matches("/out/part-*", input)
}

// hotKey measures the peak memory of a reducer that counts the values of a single key. The values
// add up to several times the task's memory budget.
func hotKey(b *bench) error {
	const values, perChunk, budgetMiB = 100_000_000, 100_000, 128
	input, err := b.input("hotkey", func(w io.Writer) (err error) {
		chunk := bytes.Repeat([]byte("k\t1\n"), perChunk)
		for i := 0; i < values/perChunk && err == nil; i++ {
			_, err = w.Write(chunk)
		}
		return err
	})
	if err != nil {
		return err
	}
	c, err := b.holding(input)
	if err != nil {
		return err
	}
	budget := fmt.Sprint("mapreduce.reduce.memory.mb=", budgetMiB)
	if err := c.run("mrjob", "streaming", "-D", budget, "-input", "/in", "-output", "/out",
		"-mapper", "cat", "-reducer", "sh -c 'echo $(wc -l) $(grep VmHWM /proc/$PPID/status)'"); err != nil {
		return err
	}
	var counted, peakKiB int
	out := c.Run(b.ctx, nil, "hdfs", "cat", "/out/part-00000").Stdout
	if _, err := fmt.Sscanf(out, "%d VmHWM: %d kB", &counted, &peakKiB); err != nil || counted != values {
		return fmt.Errorf("the reducer wrote %q", out)
	}
	peak := series{"", "MiB", []float64{float64(peakKiB) / 1024}}
	b.report.atMost("Reducer's memory, one key of 100M values", peak, 1, limit(budgetMiB, "MiB"))
	return nil
}

// smallFiles counts the same words in 10,000 files and in one.
func smallFiles(b *bench) error {
	const files = 10_000
	input, err := b.words(b.size)
	if err != nil {
		return err
	}
	c, err := b.holding(input)
	if err != nil {
		return err
	}
	dir := filepath.Join(c.Work, "small")
	if err := errors.Join(scatter(input, dir, files), c.run("hdfs", "put", dir, "/small")); err != nil {
		return err
	}
	one := c.wordCount("/in")
	one.name = "one file"
	many := c.job("jar", "wordcount", "-D", "mapreduce.job.inputformat.class=CombineTextInputFormat", "/small", "/out")
	if err := errors.Join(one.work(), c.run("hdfs", "get", "/out/part-r-00000", "counts")); err != nil {
		return err
	}
	times, err := b.race(one, many)
	if err != nil {
		return err
	}
	b.report.atMost(fmt.Sprintf("Word count, %d files of %d KiB", files, b.size/files>>10), times[1], 3, times[0])
	return c.matches("/out/part-*", filepath.Join(c.Work, "counts"))
}

// scatter cuts a file of lines into n files in a new directory.
func scatter(input, dir string, n int) error {
	text, err := os.ReadFile(input)
	err = errors.Join(err, os.Mkdir(dir, 0o755))
	for ; n > 0 && err == nil; n-- {
		end := bytes.LastIndexByte(text[:len(text)/n], '\n') + 1
		err, text = os.WriteFile(filepath.Join(dir, fmt.Sprint(n)), text[:end], 0o644), text[end:]
	}
	return err
}

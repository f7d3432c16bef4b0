package main

import (
	"bufio"
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
)

// A summary is a digest of a set of lines that does not depend on their order. It lets two outputs
// be compared without keeping their lines in memory.
type summary struct {
	lines, hashSum uint64
	unsorted       bool
}

var lineSeed = maphash.MakeSeed()

func (s summary) sameLines(t summary) bool { return s.lines == t.lines && s.hashSum == t.hashSum }

// summarize returns the summary of the lines that write produces.
func summarize(write func(io.Writer) error) (s summary, err error) {
	r, w := io.Pipe()
	var writing errgroup.Group
	writing.Go(func() error { return w.CloseWithError(write(w)) })
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 1<<20), 0)
	for last := []byte{}; lines.Scan(); last = append(last[:0], lines.Bytes()...) {
		s.lines++
		s.hashSum += maphash.Bytes(lineSeed, lines.Bytes())
		s.unsorted = s.unsorted || bytes.Compare(lines.Bytes(), last) < 0
	}
	return s, errors.Join(lines.Err(), r.Close(), writing.Wait())
}

// summary returns the summary of the lines in the cluster's files that match a glob.
func (c cluster) summary(pattern string) (summary, error) {
	return summarize(func(w io.Writer) error {
		cat := c.Command(c.ctx, "hdfs", "cat", pattern)
		cat.Stdout, cat.Stderr = w, os.Stderr
		return cat.Run()
	})
}

// sorts checks that /out holds the lines of input, in order.
func (c cluster) sorts(input string) error {
	in, inErr := c.summary(input)
	out, outErr := c.summary("/out/part-*")
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if !out.sameLines(in) || out.unsorted {
		return errors.New("the output is not the input, sorted")
	}
	return nil
}

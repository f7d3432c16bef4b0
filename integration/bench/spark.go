package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// A spark is a running Spark session, on real HDFS, that runs one job after another.
type spark struct {
	hdfs     server
	files    hadoopSession
	requests io.Writer
	replies  *bufio.Reader
}

// besideSpark returns a benchmark that runs work with a Tusk cluster and a Spark session. Spark
// writes its output with the given replication.
func besideSpark(replication int, work func(b *bench, c cluster, s spark) error) func(*bench) error {
	return besideHDFS(func(b *bench, c cluster, hdfs server) error {
		jar := b.path("spark.jar")
		if err := b.peers("spark-javac", jar, "integration/peers/jobs/SparkServer.java"); err != nil {
			return err
		}
		files, err := hdfs.hadoop()
		if err != nil {
			return err
		}
		defer files.Close()

		var log bytes.Buffer
		cmd := exec.CommandContext(b.ctx, peersScript, "spark", "--class", "SparkServer",
			"--driver-memory", "6g", // with the default, Spark cannot cache the k-means points, and its sort spills
			"--conf", "spark.local.dir="+b.path("spark"),
			"--conf", "spark.sql.warehouse.dir="+b.path("spark"),
			"--conf", "spark.hadoop.fs.defaultFS=hdfs://"+hdfs.addr(0),
			"--conf", fmt.Sprint("spark.hadoop.dfs.replication=", replication), jar)
		cmd.Stderr = &log
		requests, inErr := cmd.StdinPipe()
		replies, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			return err
		}
		workErr := work(b, c, spark{hdfs, files, requests, bufio.NewReader(replies)})
		if err := errors.Join(requests.Close(), cmd.Wait()); err != nil {
			return errors.Join(workErr, fmt.Errorf("spark: %w\n%s", err, log.Bytes()[max(log.Len()-4000, 0):]))
		}
		return workErr
	})
}

// ask sends one request to SparkServer.java, which runs it as a job, and returns the reply.
func (s spark) ask(words ...string) (string, error) {
	if _, err := fmt.Fprintln(s.requests, strings.Join(words, "\t")); err != nil {
		return "", err
	}
	reply, err := s.replies.ReadString('\n')
	return strings.TrimSpace(reply), err
}

// job returns a contender that runs the named Spark job from input to /out.
func (s spark) job(name, input string) contender {
	return contender{
		name:  "warm Spark",
		reset: func() error { return s.files.RemoveAll("/out") },
		work: func() error {
			_, err := s.ask(name, input, "/out")
			return err
		},
	}
}

// warm runs a contender several times without timing it, so that a JVM compiles its code.
func warm(c contender, times int) (err error) {
	for ; times > 0 && err == nil; times-- {
		if c.reset != nil {
			err = c.reset()
		}
		err = errors.Join(err, c.work())
	}
	return err
}

// agrees checks that Spark's /out holds the same lines as a local file and, if ordered is set, that
// they are sorted.
func (s spark) agrees(local string, ordered bool) error {
	got, err := summarize(func(w io.Writer) error { return s.files.catParts(w, "/out") })
	want, wantErr := summarize(func(w io.Writer) error { return copyFile(w, local) })
	if err := errors.Join(err, wantErr); err != nil {
		return err
	}
	if !got.sameLines(want) || ordered && got.unsorted {
		return fmt.Errorf("the output of Spark differs from %s", local)
	}
	return nil
}

func copyFile(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

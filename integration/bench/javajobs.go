package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
)

// raceWordCount times the word count of Hadoop's examples jar, and compares the systems' outputs.
func (s jarSystems) raceWordCount(runs int, input string) (jarTimes, error) {
	examples, err := s.peersPath("jar", "examples")
	if err := errors.Join(err, s.share(input, "in")); err != nil {
		return jarTimes{}, err
	}
	times, err := s.raceJar(runs, func(root string) []string {
		return []string{examples, "wordcount", root + "/in", root + "/out"}
	})
	if err != nil {
		return jarTimes{}, err
	}
	return times, s.agree("/out")
}

func javaThreeLines(s jarSystems) error {
	input, err := s.threeLines()
	if err != nil {
		return err
	}
	times, err := s.raceWordCount(3*s.runs, input)
	if err != nil {
		return err
	}
	s.report.shortJavaJob("Java word count, three lines", times)
	return nil
}

func javaWordCount(s jarSystems) error {
	input, err := s.words(s.size)
	if err != nil {
		return err
	}
	times, err := s.raceWordCount(s.runs, input)
	if err != nil {
		return err
	}
	s.report.longJavaJob("Java word count", times)
	return nil
}

// teraSort sorts TeraGen's records with two reducers. TeraSort writes one replica of its output.
func teraSort(s jarSystems) error {
	const recordBytes = 100
	examples, err := s.peersPath("jar", "examples")
	if err != nil {
		return err
	}
	records := fmt.Sprint(s.sortSize() / recordBytes)
	if err := s.runLocally(examples, "teragen", "-Dmapreduce.job.maps=1", records, "teragen"); err != nil {
		return err
	}
	if err := s.share(s.local+"/teragen/part-m-00000", "in"); err != nil {
		return err
	}
	times, err := s.raceJar(s.runs, func(root string) []string {
		return []string{examples, "terasort", "-Dmapreduce.job.reduces=2", root + "/in", root + "/out"}
	})
	if err != nil {
		return err
	}
	s.report.longJavaJob("TeraSort", times)
	return s.agree("/out")
}

// javaRounds runs ten rounds of k-means, one job a round. The input is small whatever -size is, because the benchmark
// measures what a job costs to start.
func javaRounds(s jarSystems) error {
	const rounds = 10
	jar := s.path("centres.jar")
	points, pointsErr := s.input("numbers", func(w io.Writer) error { return numbers(w, 1, 10_000) })
	first, firstErr := s.input("first-numbers", func(w io.Writer) error { return numbers(w, 2, 10) })
	err := errors.Join(pointsErr, firstErr, s.share(points, "points"), s.share(first, "first"),
		s.peers("hadoop-javac", jar, "integration/peers/jobs/Centres.java"))
	if err != nil {
		return err
	}
	times, err := s.raceJar(s.runs, func(root string) []string {
		return []string{jar, "Centres", root + "/points", root + "/first", root + "/out", strconv.Itoa(rounds)}
	})
	if err != nil {
		return err
	}
	s.report.shortJavaJob("Java k-means, ten small rounds", times)
	return s.agree(fmt.Sprint("/out/", rounds))
}

// numbers writes n whole numbers, one a line.
func numbers(w io.Writer, seed uint64, n int) error {
	rng := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	for range n {
		text = fmt.Appendln(text, rng.IntN(1_000_000))
	}
	_, err := w.Write(text)
	return err
}

// shortJavaJob records the times of work that consists mostly of starting jobs.
func (r *report) shortJavaJob(work string, times jarTimes) {
	r.atMost(work, times.tusk, 1.0/4, times.yarn)
	r.compare(work, times.tusk, times.local)
}

// longJavaJob records the times of a job that spends most of its time in its tasks.
func (r *report) longJavaJob(work string, times jarTimes) {
	r.atMost(work, times.tusk, 1.0/2, times.yarn)
	r.atMost(work, times.tusk, 1, times.local)
}

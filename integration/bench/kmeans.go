package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tusk/tusk/integration/internal/gendata"
)

// kMeans runs k-means on Tusk and on Spark, from the same ten centres. Spark's points are parsed
// and cached before its clock starts, and Tusk's are text on disk.
func kMeans(b *bench, c cluster, s spark) error {
	const iterations, centres = "10", 10
	points := int(10e6 * float64(b.size) / (1 << 30))
	data, dataErr := b.input("points", func(w io.Writer) error { return gendata.Points(w, 1, points) })
	first, firstErr := b.input("centres", func(w io.Writer) error { return gendata.Points(w, 1, centres) })
	err := errors.Join(dataErr, firstErr, share(c, s, data, "/data.txt"), share(c, s, first, "/centroid.txt"))
	if err != nil {
		return err
	}
	var theirs string
	peer := contender{name: "warm Spark, cached", work: func() (err error) {
		theirs, err = s.ask("kmeans", "/centroid.txt", iterations)
		return err
	}}
	_, err = s.ask("cache", "/data.txt")
	if err := errors.Join(err, warm(peer, 1)); err != nil {
		return err
	}
	times, err := b.race(c.job("jar", "kmeans", "--epsilon", "0", "--max-iterations", iterations, "/", "/out"), peer)
	if err != nil {
		return err
	}
	b.report.atMost("k-means", times[0], 1, times[1])

	ours := c.Run(b.ctx, nil, "hdfs", "cat", "/out/part-*").Stdout
	got, want := centresIn(ours), centresIn(theirs)
	near := func(p, q [3]float64) bool { return math.Hypot(math.Hypot(p[0]-q[0], p[1]-q[1]), p[2]-q[2]) < 1e-4 }
	if len(got) != centres || !slices.EqualFunc(got, want, near) {
		return fmt.Errorf("the centres are\n%sand those of Spark %s", ours, theirs)
	}
	return nil
}

// centresIn finds the words of text that are three-dimensional points, and returns those points in
// sorted order.
func centresIn(text string) (centres [][3]float64) {
	for word := range strings.FieldsSeq(text) {
		var p [3]float64
		if _, err := fmt.Sscanf(word, "%g,%g,%g", &p[0], &p[1], &p[2]); err == nil {
			centres = append(centres, p)
		}
	}
	slices.SortFunc(centres, func(p, q [3]float64) int { return slices.Compare(p[:], q[:]) })
	return centres
}

package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
)

// A series is repeated measurements of one thing.
type series struct {
	name, unit string
	values     []float64
}

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s.values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (s series) String() string {
	number := func(v float64) string {
		if v >= 100 {
			return fmt.Sprintf("%.0f", v)
		}
		return fmt.Sprintf("%.3g", v)
	}
	text := number(s.median()) + " " + s.unit
	if len(s.values) > 1 {
		text += " (" + number(slices.Min(s.values)) + "-" + number(slices.Max(s.values)) + ")"
	}
	return text
}

// limit returns a series that holds a fixed target, for a measurement that is not compared with
// another system.
func limit(value float64, unit string) series { return series{"target", unit, []float64{value}} }

// A report is the table of results.
type report struct{ lines []string }

// atMost records that Tusk's median should be at most ratio times the other's.
func (r *report) atMost(work string, tusk series, ratio float64, other series) {
	r.add(work, tusk, other, "<=", ratio, tusk.median() <= ratio*other.median())
}

// atLeast records that Tusk's median should be at least ratio times the other's. It is for rates,
// where more is better.
func (r *report) atLeast(work string, tusk series, ratio float64, other series) {
	r.add(work, tusk, other, ">=", ratio, tusk.median() >= ratio*other.median())
}

// figure records a measurement that has no target.
func (r *report) figure(work string, tusk series) {
	r.lines = append(r.lines, fmt.Sprintf("%s\t%s\t\t\t\t", work, tusk))
}

// compare records a ratio that has no target.
func (r *report) compare(work string, tusk, other series) {
	ratio := tusk.median() / other.median()
	r.lines = append(r.lines, fmt.Sprintf("%s\t%s\t%s: %s\t%.2f\t-\t", work, tusk, other.name, other, ratio))
}

func (r *report) add(work string, tusk, other series, relation string, ratio float64, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	r.lines = append(r.lines, fmt.Sprintf("%s\t%s\t%s: %s\t%.2f\t%s %.3g\t%s",
		work, tusk, other.name, other, tusk.median()/other.median(), relation, ratio, verdict))
}

func (r *report) print(w io.Writer) {
	fmt.Fprintf(w, "%s/%s, %d cores; medians, with the range in brackets\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORK\tTUSK\tBESIDE\tRATIO\tTARGET\t")
	for _, line := range r.lines {
		fmt.Fprintln(table, line)
	}
	_ = table.Flush()
}

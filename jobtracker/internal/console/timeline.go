package console

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// The timeline of a job with more than maxDrawn attempts merges them: each node gets one track
	// (row of bars) per kind of bar. A merged track is divided into 64 columns, so that it can be
	// held as the bits of a uint64.
	maxDrawn = 400
	columns  = 64
	// A job's timeline has one lane (horizontal band of bars) per node, up to maxLanes. Any further nodes share the last
	// lane.
	maxLanes = 24
	// trackPitch is the height in pixels of a track, which is one row of the timeline's bars, with
	// the gap below it.
	trackPitch = 13
)

// A spanKind says what a span, which is one bar of a job's timeline, shows.
type spanKind string

// The kinds of span. The first five say what an attempt was doing or how it ended. The last two say why an attempt
// other than its task's first was started.
const (
	mapping     spanKind = "map"
	shuffling   spanKind = "shuffle"
	reducing    spanKind = "reduce"
	failed      spanKind = "failed"
	killed      spanKind = "killed"
	retry       spanKind = "retry"
	speculative spanKind = "speculative"
)

var spanKinds = []spanKind{mapping, shuffling, reducing, failed, killed, retry, speculative}

// A timeline shows when each node worked on a job. Its times are milliseconds
// since the job was submitted.
type timeline struct {
	LengthMs int64  `json:"length_ms"`
	Merged   bool   `json:"merged"`
	Lanes    []lane `json:"lanes"`
}

type lane struct {
	Node   string `json:"node"`
	Others int64  `json:"other_nodes,omitempty"` // how many more nodes share this lane
	Tracks int    `json:"tracks"`
	Spans  []span `json:"spans"`
}

type span struct {
	Kind    spanKind `json:"kind"`
	Why     spanKind `json:"why,omitempty"`
	Attempt string   `json:"attempt,omitempty"` // empty if the job has too many attempts to draw each one
	Track   int      `json:"track"`
	FromMs  int64    `json:"from_ms"`
	ToMs    int64    `json:"to_ms"`
}

// Kinds returns the kinds of span, for the legend in the template.

func (timeline) Kinds() []spanKind { return spanKinds }

// Ticks returns up to six evenly spaced round times, for the labels of the time axis.
func (t timeline) Ticks() (ticks []int64) {
	roundSteps := []int64{10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 10e3, 30e3, 60e3, 120e3, 300e3, 600e3, 1800e3, 3600e3}
	step := int64(0)
	for _, step = range roundSteps {
		if t.LengthMs <= 6*step {
			break
		}
	}
	for t.LengthMs > 6*step {
		step *= 2
	}
	// No tick goes in the last tenth of the axis, where its label would not fit.
	for at := int64(0); 10*at < 9*t.LengthMs; at += step {
		ticks = append(ticks, at)
	}
	return ticks
}

func (l lane) Height() int   { return l.Tracks * trackPitch }
func (s span) Y() int        { return s.Track*trackPitch + 1 }
func (s span) Length() int64 { return s.ToMs - s.FromMs }

// A run is an attempt to be drawn on a job's timeline, with the reason that the attempt was started.
type run struct {
	*jobpb.Attempt
	why spanKind
}

// newTimeline draws the attempts of a job that ran from start to end, in Unix
// milliseconds.
func newTimeline(attempts []*jobpb.Attempt, start, end int64) timeline {
	t := timeline{LengthMs: max(end-start, 1), Merged: len(attempts) > maxDrawn, Lanes: []lane{}}
	byNode := runsByNode(attempts)
	nodes := slices.SortedFunc(maps.Keys(byNode), byName)
	for i, node := range nodes[:min(len(nodes), maxLanes)] {
		l, runs := lane{Node: node}, byNode[node]
		if i == maxLanes-1 {
			for _, other := range nodes[maxLanes:] {
				l.Others, runs = l.Others+1, append(runs, byNode[other]...)
			}
		}
		if t.Merged {
			l.merge(runs, start, t.LengthMs)
		} else {
			l.pack(runs, start, t.LengthMs)
		}
		t.Lanes = append(t.Lanes, l)
	}
	return t
}

func runsByNode(attempts []*jobpb.Attempt) map[string][]run {
	firstStart := make(map[string]int64, len(attempts)) // when each task's first attempt started
	for _, a := range attempts {
		if at, seen := firstStart[taskOf(a)]; !seen || a.GetStartedMs() < at {
			firstStart[taskOf(a)] = a.GetStartedMs()
		}
	}
	byNode := map[string][]run{}
	for _, a := range attempts {
		r := run{Attempt: a}
		if a.GetSpeculative() {
			r.why = speculative
		} else if a.GetStartedMs() > firstStart[taskOf(a)] {
			r.why = retry
		}
		byNode[a.GetNode()] = append(byNode[a.GetNode()], r)
	}
	return byNode
}

// appendSpans appends the run's spans: one, or for a reducer that has finished fetching, a shuffle span and a
// reduce span. Times are clamped to the timeline, because the nodes' clocks may differ.
func (r run) appendSpans(spans []span, start, length int64) []span {
	at := func(ms int64) int64 { return min(max(cmp.Or(ms, start+length)-start, 0), length) }
	s := span{Kind: mapping, Why: r.why, Attempt: r.GetId(), FromMs: at(r.GetStartedMs())}
	s.ToMs = max(s.FromMs, at(r.GetFinishedMs()))
	switch {
	case r.GetState() == jobpb.AttemptState_ATTEMPT_STATE_FAILED:
		s.Kind = failed
	case r.GetState() == jobpb.AttemptState_ATTEMPT_STATE_KILLED:
		s.Kind = killed
	case !isReducer(r.Attempt):
	case r.GetFetchedMs() == 0:
		s.Kind = shuffling
	default:
		first := s
		first.Kind, first.ToMs = shuffling, min(max(at(r.GetFetchedMs()), s.FromMs), s.ToMs)
		spans, s.Kind, s.FromMs = append(spans, first), reducing, first.ToMs
	}
	return append(spans, s)
}

// pack draws each attempt on the first of the node's tracks (rows of bars) that is free when the
// attempt starts, so tracks roughly match the node's slots.
func (l *lane) pack(runs []run, start, length int64) {
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(a.GetStartedMs(), b.GetStartedMs()) })
	var busyUntil []int64
	for _, r := range runs {
		spans := r.appendSpans(nil, start, length)
		track := slices.IndexFunc(busyUntil, func(until int64) bool { return until <= spans[0].FromMs })
		if track < 0 {
			track, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		for _, s := range spans {
			s.Track, busyUntil[track] = track, s.ToMs
			l.Spans = append(l.Spans, s)
		}
	}
	l.Tracks = len(busyUntil)
}

// merge draws a node's attempts with one row of the timeline per kind of bar. A row is filled
// wherever any of the attempts had a bar of that kind.
func (l *lane) merge(runs []run, start, length int64) {
	filled := map[spanKind]uint64{}
	var spans []span
	for _, r := range runs {
		spans = r.appendSpans(spans[:0], start, length)
		for _, s := range spans {
			first, last := min(s.FromMs*columns/length, columns-1), min(s.ToMs*columns/length, columns-1)
			mask := ^uint64(0) >> (columns - 1 - (last - first)) << first
			filled[s.Kind] |= mask
			filled[s.Why] |= mask
		}
	}
	for _, kind := range spanKinds {
		for mask := filled[kind]; mask != 0; {
			first := bits.TrailingZeros64(mask)
			end := first + bits.TrailingZeros64(^(mask >> first))
			from, to := int64(first)*length/columns, int64(end)*length/columns
			l.Spans = append(l.Spans, span{Kind: kind, Track: l.Tracks, FromMs: from, ToMs: to})
			mask = mask >> end << end
		}
		if filled[kind] != 0 {
			l.Tracks++
		}
	}
}

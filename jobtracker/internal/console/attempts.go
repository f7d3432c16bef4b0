package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobreport"
	"github.com/tusk/tusk/proto/jobpb"
)

const largestReducers = 6

// isReducer and taskOf inspect an attempt's ID as a string. Parsing every ID of a large job would take most of the
// time spent on its page.
func isReducer(a *jobpb.Attempt) bool { return strings.Contains(a.GetId(), "_r_") }

func taskOf(a *jobpb.Attempt) string { return a.GetId()[:strings.LastIndexByte(a.GetId(), '_')+1] }

func inState(state jobpb.AttemptState) func(*jobpb.Attempt) bool {
	return func(a *jobpb.Attempt) bool { return a.GetState() == state }
}

var attemptFilters = []struct {
	name  string
	match func(*jobpb.Attempt) bool
}{
	{"all", func(*jobpb.Attempt) bool { return true }},
	{"maps", func(a *jobpb.Attempt) bool { return !isReducer(a) }},
	{"reducers", isReducer},
	{"running", inState(jobpb.AttemptState_ATTEMPT_STATE_RUNNING)},
	{"failed", inState(jobpb.AttemptState_ATTEMPT_STATE_FAILED)},
	{"killed", inState(jobpb.AttemptState_ATTEMPT_STATE_KILLED)},
	{"speculative", (*jobpb.Attempt).GetSpeculative},
}

// An attemptList is one page of the attempts that a filter shows, newest first.
type attemptList struct {
	Show    string              `json:"show"`
	Node    string              `json:"node,omitempty"`
	Filters []filterCount       `json:"filters"`
	Rows    []jobreport.Attempt `json:"rows"`
	Page    pager               `json:"page"`
}

type filterCount struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

func newAttemptList(r request, all []*jobpb.Attempt) (list attemptList, err error) {
	query := r.URL.Query()
	list = attemptList{
		Show: cmp.Or(query.Get("show"), "all"),
		Node: clip(query.Get("node"), maxLabel),
		Rows: []jobreport.Attempt{},
	}
	var shown []*jobpb.Attempt
	var known []string
	for _, filter := range attemptFilters {
		count := 0
		for _, a := range slices.Backward(all) {
			if list.Node != "" && list.Node != a.GetNode() || !filter.match(a) {
				continue
			}
			if count++; filter.name == list.Show {
				shown = append(shown, a)
			}
		}
		list.Filters, known = append(list.Filters, filterCount{filter.name, count}), append(known, filter.name)
	}
	if !slices.Contains(known, list.Show) {
		return list, errcode.Invalid.Errorf("show must be one of %s, not %.40q", strings.Join(known, ", "), list.Show)
	}
	shown, list.Page, err = paged(r, shown)
	for _, a := range shown {
		row := jobreport.NewAttempt(a)
		if row.Reason = r.censor(clip(row.Reason, maxLabel)); !r.SignedIn {
			row.Status = "" // a streaming job prints its status, so the status is as private as the log
		}
		list.Rows = append(list.Rows, row)
	}
	return list, err
}

// A locality counts map attempts by how far they ran from their input.
type locality struct {
	Node  int64 `json:"node"`
	Rack  int64 `json:"rack"`
	Other int64 `json:"other"`
}

// Total returns the number of attempts counted.
func (l locality) Total() int64 { return l.Node + l.Rack + l.Other }

// Percent returns the percentage of the counted attempts that ran on a node holding their input.
func (l locality) Percent() int64 { return 100 * l.Node / max(l.Total(), 1) }

func newLocality(attempts []*jobpb.Attempt) (l locality) {
	for _, a := range attempts {
		switch a.GetLocality() {
		case jobpb.Locality_LOCALITY_NODE:
			l.Node++
		case jobpb.Locality_LOCALITY_RACK:
			l.Rack++
		case jobpb.Locality_LOCALITY_OTHER:
			l.Other++
		}
	}
	return l
}

// A skew measures how unevenly the input records are spread over a job's finished reducers.
type skew struct {
	Reducers int64 `json:"reducers"`
	// Ratio is the largest reducer's input records divided by the mean. The median is not used because it is zero
	// when the skew is worst.
	Ratio   float64   `json:"ratio"`
	Largest []reducer `json:"largest"`
}

type reducer struct {
	Attempt    string `json:"attempt"`
	Records    int64  `json:"records"`
	Bytes      int64  `json:"bytes"`
	DurationMs int64  `json:"duration_ms"`
}

func newSkew(attempts []*jobpb.Attempt) skew {
	done, records := []reducer{}, int64(0)
	for _, a := range attempts {
		if a.GetState() == jobpb.AttemptState_ATTEMPT_STATE_SUCCEEDED && isReducer(a) {
			took := a.GetFinishedMs() - a.GetStartedMs()
			done = append(done, reducer{a.GetId(), a.GetInputRecords(), a.GetInputBytes(), took})
			records += a.GetInputRecords()
		}
	}
	slices.SortStableFunc(done, func(a, b reducer) int { return cmp.Compare(b.Records, a.Records) })
	s := skew{Reducers: int64(len(done)), Ratio: 1, Largest: done[:min(len(done), largestReducers)]}
	if records > 0 {
		s.Ratio = float64(done[0].Records) * float64(len(done)) / float64(records)
	}
	return s
}

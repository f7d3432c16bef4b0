package console

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobreport"
	"github.com/tusk/tusk/proto/jobpb"
)

// A jobRow is a job as "mrjob list --json" gives it, with how long it has taken.
type jobRow struct {
	jobreport.Job
	DurationMs int64 `json:"duration_ms"`
}

func newJobRow(j *jobpb.JobSummary) jobRow {
	row := jobRow{Job: jobreport.NewJob(j)}
	row.Name, row.User = clip(row.Name, maxLabel), clip(row.User, maxLabel)
	row.DurationMs = jobreport.Elapsed(row.Submitted, row.Finished).Milliseconds()
	return row
}

// Running reports whether the job has yet to end.
func (j jobRow) Running() bool { return j.State == "RUNNING" }

// Stage returns the job's state in lower case, or "waiting" for a running job that has no task running.
func (j jobRow) Stage() string {
	if j.Running() && j.Waiting != "" && j.Maps.Running+j.Reduces.Running == 0 {
		return "waiting"
	}
	return strings.ToLower(j.State)
}

type historyView struct {
	Query string   `json:"q"`
	State string   `json:"state"`
	Sort  string   `json:"sort"`
	Jobs  []jobRow `json:"jobs"`
	Page  pager    `json:"page"`
}

func (historyView) frame() frame { return frame{"history", "Job history", "history", seldom} }

var jobOrders = map[string]func(a, b jobRow) int{
	"finished": func(a, b jobRow) int { return b.Finished.Compare(a.Finished) },
	"duration": func(a, b jobRow) int { return cmp.Compare(b.DurationMs, a.DurationMs) },
	"name":     func(a, b jobRow) int { return cmp.Compare(a.Name, b.Name) },
	"user":     func(a, b jobRow) int { return cmp.Compare(a.User, b.User) },
}

func (c *Console) history(_ context.Context, r request) (view, error) {
	m, err := c.cfg.Manager()
	if err != nil {
		return nil, err
	}
	return newHistoryView(r, m.List())
}

func newHistoryView(r request, all []*jobpb.JobSummary) (v historyView, err error) {
	query := r.URL.Query()
	v = historyView{
		Query: query.Get("q"),
		State: strings.ToLower(query.Get("state")),
		Sort:  cmp.Or(query.Get("sort"), "finished"),
		Jobs:  []jobRow{},
	}
	switch {
	case len(v.Query) > maxLabel:
		return v, errcode.Limit.Errorf("the search is %d bytes long, and the limit is %d", len(v.Query), maxLabel)
	case !slices.Contains([]string{"", "succeeded", "failed", "killed"}, v.State):
		return v, errcode.Invalid.Errorf("state must be succeeded, failed or killed, not %.40q", v.State)
	case jobOrders[v.Sort] == nil:
		return v, errcode.Invalid.Errorf("sort must be finished, duration, name or user, not %.40q", v.Sort)
	}
	words := strings.Fields(strings.ToLower(v.Query))
	for _, j := range all {
		row := newJobRow(j)
		text := strings.ToLower(strings.Join([]string{row.ID, row.Name, row.User, row.State}, " "))
		lacking := func(word string) bool { return !strings.Contains(text, word) }
		if !row.Running() && (v.State == "" || v.State == row.Stage()) && !slices.ContainsFunc(words, lacking) {
			v.Jobs = append(v.Jobs, row)
		}
	}
	slices.SortStableFunc(v.Jobs, jobOrders[v.Sort])
	v.Jobs, v.Page, err = paged(r, v.Jobs)
	return v, err
}

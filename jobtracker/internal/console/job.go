package console

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/mapred/inputformat/splits"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/jobreport"
	"github.com/tusk/tusk/proto/jobpb"
)

const maxInputs = 10

type jobView struct {
	jobRow
	Failure    *failure          `json:"failure,omitempty"`
	Inputs     []input           `json:"inputs"`
	MoreInputs int               `json:"more_inputs,omitempty"`
	Output     string            `json:"output"`
	Timeline   timeline          `json:"timeline"`
	Locality   locality          `json:"locality"`
	Skew       skew              `json:"skew"`
	Attempts   attemptList       `json:"attempts"`
	Counters   []counterGroup    `json:"counters"`
	Config     map[string]string `json:"config,omitempty"`
	SignedIn   bool              `json:"signed_in"`
}

func (v jobView) frame() frame {
	if v.Running() {
		return frame{"job", v.Name, "cluster", often}
	}
	return frame{"job", v.Name, "history", 0}
}

type failure struct {
	Cause   string `json:"cause"`
	Attempt string `json:"attempt,omitempty"` // the attempt whose failure failed the job, if any
	Log     string `json:"log,omitempty"`
}

// An input is one of a job's input paths or globs, with the longest wildcard-free prefix, which the page links to.
type input struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

type counterGroup struct {
	Name     string         `json:"name"`
	Counters []counterValue `json:"counters"`
}

type counterValue struct {
	Name  string `json:"name"`
	Value int64  `json:"value"`
}

func (c *Console) job(ctx context.Context, r request) (view, error) {
	id, err := jobid.ParseJob(r.PathValue("job"))
	if err != nil {
		return nil, err
	}
	m, err := c.managerFor(ctx, r.visitor, id)
	if err != nil {
		return nil, err
	}
	// The status is read before the attempts, so that a job that is shown as ended is shown with all its attempts.
	d, err := m.Describe(id)
	if err != nil {
		return nil, err
	}
	attempts, err := m.AllAttempts(ctx, id)
	if err != nil {
		return nil, err
	}
	return newJobView(r, d, attempts, time.Now())
}

func newJobView(
	r request, d *jobpb.DescribeJobResponse, attempts []*jobpb.Attempt, now time.Time,
) (v jobView, err error) {
	job, spec := d.GetJob(), d.GetSpec()
	end := job.GetFinishedMs()
	if end == 0 {
		end = now.UnixMilli()
	}
	v = jobView{
		jobRow:   newJobRow(job),
		Failure:  newFailure(job.GetStatus().GetFailure(), r.visitor),
		Output:   spec.GetOutput(),
		Timeline: newTimeline(attempts, job.GetSubmittedMs(), end),
		Locality: newLocality(attempts),
		Skew:     newSkew(attempts),
		Counters: groupCounters(job.GetStatus().GetCounters()),
		SignedIn: r.SignedIn,
	}
	if r.SignedIn {
		v.Config = spec.GetConfig()
	}
	for _, list := range spec.GetInputs() {
		for _, pattern := range splits.Items(list) {
			if len(v.Inputs) < maxInputs {
				v.Inputs = append(v.Inputs, newInput(pattern))
			} else {
				v.MoreInputs++
			}
		}
	}
	v.Attempts, err = newAttemptList(r, attempts)
	return v, err
}

func newFailure(text string, v visitor) *failure {
	if text == "" {
		return nil
	}
	cause, log, _ := strings.Cut(text, jobreport.LogEnds)
	f := &failure{Cause: clip(v.censor(cause), maxMessage)}
	first, _, _ := strings.Cut(cause, " ")
	if _, err := jobid.ParseAttempt(first); err == nil {
		f.Attempt = first
	}
	if v.SignedIn {
		f.Log = log
	}
	return f
}

var (
	// literalPath matches the leading elements of a pattern that have no wildcard.
	literalPath = regexp.MustCompile(`^(?:/(?:[^/\\*?[{]|\\.)+)*(?:/|$)`)
	escape      = regexp.MustCompile(`\\(.)`)
)

func newInput(pattern string) input {
	return input{clip(pattern, maxLabel), escape.ReplaceAllString(literalPath.FindString(pattern), "$1")}
}

func groupCounters(list []*jobpb.Counter) []counterGroup {
	groups := []counterGroup{}
	for i, c := range list {
		if i == 0 || c.GetGroup() != list[i-1].GetGroup() {
			groups = append(groups, counterGroup{Name: strings.TrimSpace(c.GetGroup())})
		}
		last := &groups[len(groups)-1]
		last.Counters = append(last.Counters, counterValue{strings.TrimSpace(c.GetName()), c.GetValue()})
	}
	return groups
}

func (c *Console) kill(w http.ResponseWriter, r request) error {
	if !r.SignedIn {
		return signInTo("kill a job")
	}
	id, err := jobid.ParseJob(r.PathValue("job"))
	if err != nil {
		return err
	}
	m, err := c.managerFor(r.Context(), r.visitor, id)
	if err != nil {
		return err
	}
	if err := m.Kill(r.Context(), id); err != nil {
		return err
	}
	http.Redirect(w, r.Request, jobPath(string(id)), http.StatusSeeOther)
	return nil
}

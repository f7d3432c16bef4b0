package jobreport

import (
	"strings"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// A Job describes a job. Scripts rely on the JSON of these types.
type Job struct {
	ID            string    `json:"id"`
	Name          string    `json:"name"`
	User          string    `json:"user"`
	Priority      string    `json:"priority"`
	State         string    `json:"state"`
	Submitted     time.Time `json:"submitted"`
	Finished      time.Time `json:"finished,omitzero"`
	MapPercent    int32     `json:"map_percent"`
	ReducePercent int32     `json:"reduce_percent"`
	Maps          Tasks     `json:"maps"`
	Reduces       Tasks     `json:"reduces"`
	Waiting       string    `json:"waiting,omitempty"`
}

// Tasks says how a job's tasks of one kind stand.
type Tasks struct {
	Pending int32  `json:"pending"`
	Running int32  `json:"running"`
	Done    int32  `json:"done"`
	Waiting string `json:"waiting,omitempty"`
}

// Total returns how many tasks there are.
func (t Tasks) Total() int32 { return t.Pending + t.Running + t.Done }

// Details are a Job with all that is known of it.
type Details struct {
	Job
	Failure  string                      `json:"failure,omitempty"`
	Inputs   []string                    `json:"inputs"`
	Output   string                      `json:"output"`
	Counters map[string]map[string]int64 `json:"counters"` // by group, then name
	Attempts []Attempt                   `json:"attempts"`
}

// An Attempt describes one run of a task.
type Attempt struct {
	ID          string    `json:"id"`
	Task        string    `json:"task"`
	Node        string    `json:"node"`
	State       string    `json:"state"`
	Reason      string    `json:"reason,omitempty"`
	Speculative bool      `json:"speculative"`
	Locality    string    `json:"locality,omitempty"`
	Percent     int32     `json:"percent"`
	Status      string    `json:"status,omitempty"`
	Started     time.Time `json:"started"`
	Fetched     time.Time `json:"fetched,omitzero"`
	Finished    time.Time `json:"finished,omitzero"`
}

// NewJob converts a summary.
func NewJob(j *jobpb.JobSummary) Job {
	s := j.GetStatus()
	tasks := func(t *jobpb.TaskTotals) Tasks {
		return Tasks{t.GetPending(), t.GetRunning(), t.GetDone(), t.GetWaiting()}
	}
	return Job{
		j.GetId(), j.GetName(), j.GetUser(), j.GetPriority(), State(s), instant(j.GetSubmittedMs()), instant(j.GetFinishedMs()),
		s.GetMapPercent(), s.GetReducePercent(), tasks(s.GetMaps()), tasks(s.GetReduces()), s.GetWaiting(),
	}
}

// NewDetails converts a description and its attempts.
func NewDetails(d *jobpb.DescribeJobResponse, attempts []*jobpb.Attempt) Details {
	status := d.GetJob().GetStatus()
	details := Details{NewJob(d.GetJob()), status.GetFailure(), d.GetSpec().GetInputs(), d.GetSpec().GetOutput(), map[string]map[string]int64{}, []Attempt{}}
	for _, c := range status.GetCounters() {
		group := strings.TrimSpace(c.GetGroup())
		if details.Counters[group] == nil {
			details.Counters[group] = map[string]int64{}
		}
		details.Counters[group][strings.TrimSpace(c.GetName())] += c.GetValue()
	}
	for _, a := range attempts {
		details.Attempts = append(details.Attempts, NewAttempt(a))
	}
	return details
}

// NewAttempt converts an attempt.
func NewAttempt(a *jobpb.Attempt) Attempt {
	id, _ := jobid.ParseAttempt(a.GetId()) // the jobtracker made it
	locality := ""
	if a.GetLocality() != jobpb.Locality_LOCALITY_UNSPECIFIED {
		locality = strings.ToLower(strings.TrimPrefix(a.GetLocality().String(), "LOCALITY_"))
	}
	return Attempt{
		a.GetId(), id.Task.String(), a.GetNode(), strings.TrimPrefix(a.GetState().String(), "ATTEMPT_STATE_"), a.GetReason(), a.GetSpeculative(),
		locality, a.GetProgress() / 10, a.GetStatus(), instant(a.GetStartedMs()), instant(a.GetFetchedMs()), instant(a.GetFinishedMs()),
	}
}

func instant(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// Elapsed returns the time from start to end, or to now if there is no end yet.
func Elapsed(start, end time.Time) time.Duration {
	if end.IsZero() {
		end = time.Now()
	}
	return end.Sub(start).Round(100 * time.Millisecond)
}

package jobreport

import (
	"strings"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// A Job is the JSON description of a job. Users' scripts rely on the field names of this and the following types.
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

// Tasks counts a job's maps, or its reducers, by state.
type Tasks struct {
	Pending int32  `json:"pending"`
	Running int32  `json:"running"`
	Done    int32  `json:"done"`
	Waiting string `json:"waiting,omitempty"`
}

// Total returns how many tasks there are.
func (t Tasks) Total() int32 { return t.Pending + t.Running + t.Done }

// Details are a Job together with its failure, paths, counters and attempts.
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

// NewJob converts the jobtracker's summary of a job to its JSON form.
func NewJob(j *jobpb.JobSummary) Job {
	s := j.GetStatus()
	tasks := func(t *jobpb.TaskTotals) Tasks {
		return Tasks{t.GetPending(), t.GetRunning(), t.GetDone(), t.GetWaiting()}
	}
	return Job{
		ID:            j.GetId(),
		Name:          j.GetName(),
		User:          j.GetUser(),
		Priority:      j.GetPriority(),
		State:         State(s),
		Submitted:     instant(j.GetSubmittedMs()),
		Finished:      instant(j.GetFinishedMs()),
		MapPercent:    s.GetMapPercent(),
		ReducePercent: s.GetReducePercent(),
		Maps:          tasks(s.GetMaps()),
		Reduces:       tasks(s.GetReduces()),
		Waiting:       s.GetWaiting(),
	}
}

// NewDetails converts the jobtracker's description of a job, and the job's attempts, to their JSON
// form.
func NewDetails(d *jobpb.DescribeJobResponse, attempts []*jobpb.Attempt) Details {
	status := d.GetJob().GetStatus()
	details := Details{
		Job:      NewJob(d.GetJob()),
		Failure:  status.GetFailure(),
		Inputs:   d.GetSpec().GetInputs(),
		Output:   d.GetSpec().GetOutput(),
		Counters: map[string]map[string]int64{},
		Attempts: []Attempt{},
	}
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

// NewAttempt converts the jobtracker's record of an attempt to its JSON form.
func NewAttempt(a *jobpb.Attempt) Attempt {
	id, _ := jobid.ParseAttempt(a.GetId()) // the ID came from the jobtracker, so it is valid
	locality := ""
	if a.GetLocality() != jobpb.Locality_LOCALITY_UNSPECIFIED {
		locality = strings.ToLower(strings.TrimPrefix(a.GetLocality().String(), "LOCALITY_"))
	}
	return Attempt{
		ID:          a.GetId(),
		Task:        id.Task.String(),
		Node:        a.GetNode(),
		State:       strings.TrimPrefix(a.GetState().String(), "ATTEMPT_STATE_"),
		Reason:      a.GetReason(),
		Speculative: a.GetSpeculative(),
		Locality:    locality,
		Percent:     a.GetProgress() / 10,
		Status:      a.GetStatus(),
		Started:     instant(a.GetStartedMs()),
		Fetched:     instant(a.GetFetchedMs()),
		Finished:    instant(a.GetFinishedMs()),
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

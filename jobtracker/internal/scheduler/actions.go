package scheduler

import (
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// An Action is something that the Scheduler's caller must do. Those for one
// worker must reach it in order.
type Action interface{ action() }

// Launch starts an attempt. AttemptEnded or WorkerLost must follow.
type Launch struct {
	Node        string
	Attempt     jobid.Attempt
	Locality    jobpb.Locality // of a map
	Speculative bool
}

// Kill ends an attempt early.
type Kill struct {
	Node    string
	Attempt jobid.Attempt
}

// Offer tells a reducer of finished maps.
type Offer struct {
	Node    string
	Attempt jobid.Attempt
	Outputs []Output
}

// An Output is a finished map attempt, and the worker that holds its output.
type Output struct {
	Node    string
	Attempt jobid.Attempt
}

// Commit moves an attempt's files into its job's staged output. A task has at
// most one under way, and none after one has taken effect.
type Commit struct {
	Attempt     jobid.Attempt
	Counters    []*jobpb.Counter
	MapCounters []*jobpb.Counter // for a reducer, those of all the maps
}

// Verdict says how an attempt ended. A map that succeeded gets another if its
// output is lost, or found again.
type Verdict struct {
	Attempt jobid.Attempt
	State   jobpb.AttemptState
	Reason  string
	Charged bool // it counts towards the failures that its task may have
}

// Forget lets a worker delete what it holds for a job.
type Forget struct {
	Node string
	Job  jobid.Job
}

// Bar says that a worker gets no attempts for a while.
type Bar struct {
	Node  string
	Until time.Time
}

// Dismiss ends the membership of a worker that is leaving. A WorkerLost follows.
type Dismiss struct{ Node string }

// Report gives the new status of a job that is running, without its counters.
type Report struct {
	Job    jobid.Job
	Status *jobpb.JobStatus
}

// Finish is the last word on a job. Success means that every task has been
// committed, and the output is ready to publish.
type Finish struct {
	Job     jobid.Job
	Status  *jobpb.JobStatus
	Culprit jobid.Attempt // whose failure failed the job, if one did
}

func (Launch) action()  {}
func (Kill) action()    {}
func (Offer) action()   {}
func (Commit) action()  {}
func (Verdict) action() {}
func (Forget) action()  {}
func (Bar) action()     {}
func (Dismiss) action() {}
func (Report) action()  {}
func (Finish) action()  {}

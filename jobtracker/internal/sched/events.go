package sched

import (
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// An Event is something that the Scheduler is told. One that concerns a job or
// an attempt that it has given up on is ignored.
type Event interface{ apply(*Scheduler) }

// A Location is where a worker runs, or a replica lies.
type Location struct{ Node, Rack string }

// WorkerJoined adds a worker. No other may be on its node.
type WorkerJoined struct {
	Location
	Slots int
}

// WorkerLost removes a worker, with its attempts and its map outputs.
type WorkerLost struct{ Node string }

// JobAdded starts a job. A Finish follows, exactly once.
type JobAdded struct {
	Job      jobid.Job
	Maps     [][]Location // where each map's input lies
	Reducers int
	// The failures at which a task, and with it the job, fails.
	MapAttempts, ReduceAttempts int
}

// JobKilled ends a job.
type JobKilled struct{ Job jobid.Job }

// Progressed says how many thousandths of its work an attempt has done.
type Progressed struct {
	Attempt jobid.Attempt
	Done    int
}

// Fetched says that a reducer no longer needs any map's output.
type Fetched struct{ Attempt jobid.Attempt }

// FetchFailed says that a reducer could not get the output of a map attempt.
type FetchFailed struct{ Attempt jobid.Attempt }

// AttemptEnded frees an attempt's slot.
type AttemptEnded struct {
	Attempt jobid.Attempt
	Result  *jobpb.TaskResult
}

// CommitEnded answers a Commit. Failure is empty if it took effect.
type CommitEnded struct {
	Attempt jobid.Attempt
	Failure string
}

// Tick says only that time has passed. It is due at Scheduler.WakeAt.
type Tick struct{}

// An Action is something that the Scheduler's caller must do. Those for one
// worker must reach it in order.
type Action interface{ action() }

// Launch starts an attempt. AttemptEnded or WorkerLost must follow.
type Launch struct {
	Node    string
	Attempt jobid.Attempt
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
type Commit struct{ Attempt jobid.Attempt }

// Forget lets a worker delete what it holds for a job.
type Forget struct {
	Node string
	Job  jobid.Job
}

// Report gives the new status of a job that is running.
type Report struct {
	Job    jobid.Job
	Status *jobpb.JobStatus
}

// Finish is the last word on a job. Success means that every task has been
// committed, and the output is ready to publish.
type Finish struct {
	Job    jobid.Job
	Status *jobpb.JobStatus
}

func (Launch) action() {}
func (Kill) action()   {}
func (Offer) action()  {}
func (Commit) action() {}
func (Forget) action() {}
func (Report) action() {}
func (Finish) action() {}

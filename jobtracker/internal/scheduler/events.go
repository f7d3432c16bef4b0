package scheduler

import (
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// An Event is something that the Scheduler is told. One that concerns a job or
// an attempt that it has given up on is ignored.
type Event interface{ apply(*Scheduler) }

// A Location is where a worker runs, or a replica lies.
type Location struct{ Node, Rack string }

// A Worker describes a tasktracker.
type Worker struct {
	Location
	Slots     int
	MemoryMiB int
	Platform  string
}

// A Job describes what is to be run.
type Job struct {
	ID   jobid.Job
	User string
	jobconf.Scheduling
	Platform string       // that its workers must have; "" for any
	Inputs   [][]Location // where each map's input lies
	Reducers int
}

// A Past is an attempt that ended under an earlier jobtracker, or in an earlier
// membership of its worker.
type Past struct {
	Attempt  jobid.Attempt
	Node     string
	Locality jobpb.Locality
	Counters []*jobpb.Counter
}

// WorkerJoined adds a worker. No other may be on its node.
type WorkerJoined struct {
	Worker
	Jobs    []jobid.Job // that it has files of
	Outputs []Past      // the finished maps that it holds
}

// WorkerLeaving gives a worker no more attempts. A Dismiss follows, once no job
// can gain by its staying.
type WorkerLeaving struct{ Node string }

// WorkerLost removes a worker, with its attempts and its map outputs.
type WorkerLost struct{ Node string }

// JobAdded starts a job. A Finish follows, exactly once.
type JobAdded struct{ Job }

// JobResumed is JobAdded for a job that an earlier jobtracker began. Its maps
// wait briefly for workers to say which outputs they hold.
type JobResumed struct {
	Job
	Committed, Failed []Past
	// MapCounters are those of a Commit that took effect.
	MapCounters []*jobpb.Counter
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
type FetchFailed struct{ Reducer, Map jobid.Attempt }

// AttemptEnded frees an attempt's slot. Failure is empty if it succeeded.
type AttemptEnded struct {
	Attempt  jobid.Attempt
	Failure  string
	Counters []*jobpb.Counter
}

// CommitEnded answers a Commit. Failure is empty if it took effect.
type CommitEnded struct {
	Attempt jobid.Attempt
	Failure string
}

// Tick says only that time has passed. It is due at Scheduler.WakeAt.
type Tick struct{}

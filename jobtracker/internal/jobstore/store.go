// Package jobstore is the jobtracker's durable state: records in the namenodes'
// job store, and a temporary directory for each job that is running.
//
//	job/JOB                 a Job
//	run/JOB/plan/N          a Plan, gzipped, in pages
//	run/JOB/done/TASK       an Outcome, put as the task is committed
//	run/JOB/failed/ATTEMPT  an Outcome
//	history/JOB/N           a History, gzipped, in pages
//	driverdir/NAME          a DriverDir
//
//	_JOB._TEMPORARY_/  as near to the output as there is a directory
//	    ATTEMPT/       what an attempt writes
//	    staged/        what has been committed, and will be published
//
// Every change to a record, every commit and the publication are fenced by the
// lease's epoch, so nothing that an earlier jobtracker or its attempts still do
// can reach the output. A Job is saved before anything else of it exists, and
// deleted last, so all of it can always be found and removed.
package jobstore

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/fspb"
)

const version = 1

func jobKey(id string) string        { return "job/" + id }
func runPrefix(id string) string     { return "run/" + id + "/" }
func planPrefix(id string) string    { return runPrefix(id) + "plan/" }
func donePrefix(id string) string    { return runPrefix(id) + "done/" }
func failedPrefix(id string) string  { return runPrefix(id) + "failed/" }
func historyPrefix(id string) string { return "history/" + id + "/" }

// A Store makes changes under one epoch of the lease. Paths are touched as the
// job's submitter. It is safe for concurrent use.
type Store struct {
	Records fspb.JobStoreServiceClient
	Files   *client.Client
	Epoch   uint64
}

// Load returns the records of all jobs.
func (s *Store) Load(ctx context.Context) ([]*jobstorepb.Job, error) {
	jobs, err := decodeAll[jobstorepb.Job](ctx, s, jobKey(""))
	if i := slices.IndexFunc(jobs, func(j *jobstorepb.Job) bool { return j.GetVersion() > version }); i >= 0 {
		return nil, errcode.Unsupported.Errorf("the record of %s has version %d, and this release reads up to %d; run a newer one", jobs[i].GetId(), jobs[i].GetVersion(), version)
	}
	return jobs, err
}

func encodeJob(job *jobstorepb.Job) (*fspb.Record, error) {
	job.Version = version
	value, err := proto.Marshal(job)
	return &fspb.Record{Key: jobKey(job.GetId()), Value: value}, err
}

// Save puts a job's record.
func (s *Store) Save(ctx context.Context, job *jobstorepb.Job) error {
	record, err := encodeJob(job)
	if err != nil {
		return err
	}
	return s.put(ctx, record)
}

// SavePlan saves a job with its plan.
func (s *Store) SavePlan(ctx context.Context, job *jobstorepb.Job, plan *jobstorepb.Plan) error {
	pages, size, err := paginate(planPrefix(job.GetId()), plan)
	if err != nil {
		return err
	}
	// The last page goes with the record, which for most jobs is one write in all.
	last := len(pages) - 1
	if last > 0 {
		if err := s.Save(ctx, job); err != nil {
			return err
		}
	}
	if err := s.putEach(ctx, pages[:last]); err != nil {
		return err
	}
	job.PlanBytes = size
	record, err := encodeJob(job)
	if err != nil {
		return err
	}
	return s.put(ctx, pages[last], record)
}

// LoadPlan returns what SavePlan saved.
func (s *Store) LoadPlan(ctx context.Context, job *jobstorepb.Job) (*jobstorepb.Plan, error) {
	plan := &jobstorepb.Plan{}
	return plan, s.readPages(ctx, planPrefix(job.GetId()), job.GetPlanBytes(), plan)
}

// SaveFailure notes an attempt that failed.
func (s *Store) SaveFailure(ctx context.Context, job string, o *jobstorepb.Outcome) error {
	value, err := proto.Marshal(o)
	if err != nil {
		return err
	}
	return s.put(ctx, &fspb.Record{Key: failedPrefix(job) + o.GetFinished().GetAttempt().GetId(), Value: value})
}

// LoadOutcomes returns the attempts of a running job that were committed, and
// those that failed.
func (s *Store) LoadOutcomes(ctx context.Context, job string) (committed, failed []*jobstorepb.Outcome, err error) {
	if committed, err = decodeAll[jobstorepb.Outcome](ctx, s, donePrefix(job)); err == nil {
		failed, err = decodeAll[jobstorepb.Outcome](ctx, s, failedPrefix(job))
	}
	return committed, failed, err
}

// SaveHistory stores a job's history, which counts once job is saved or published.
func (s *Store) SaveHistory(ctx context.Context, job *jobstorepb.Job, history *jobstorepb.History) error {
	pages, size, err := paginate(historyPrefix(job.GetId()), history)
	if err == nil {
		err = s.putEach(ctx, pages)
	}
	if err == nil {
		job.HistoryBytes = size
	}
	return err
}

// LoadHistory returns the history of a job, given the size in its record.
func (s *Store) LoadHistory(ctx context.Context, job string, size int64) (*jobstorepb.History, error) {
	history := &jobstorepb.History{}
	if size == 0 {
		return history, nil
	}
	return history, s.readPages(ctx, historyPrefix(job), size, history)
}

// Tidy follows RemoveFiles once a job has ended. It drops the records that only a
// running job needs, and saves the job as having nothing left to remove.
func (s *Store) Tidy(ctx context.Context, job *jobstorepb.Job) error {
	if err := s.deleteAll(ctx, runPrefix(job.GetId())); err != nil {
		return err
	}
	job.ScratchDir, job.PlanBytes = "", 0
	return s.Save(ctx, job)
}

// Delete drops a job that has been tidied up.
func (s *Store) Delete(ctx context.Context, job string) error {
	return s.deleteAll(ctx, historyPrefix(job), jobKey(job))
}

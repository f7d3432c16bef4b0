// Package store is the jobtracker's durable state: records in the namenodes'
// job store, and a temporary folder for each job that is running.
//
//	job/JOB                  a JobRecord
//	task/JOB/EPOCH/TASK      a TaskRecord, once the task is committed
//
//	_JOB.EPOCH._TEMPORARY_/  as near to the output as there is a folder
//	    ATTEMPT/             what an attempt writes
//	    staged/              what has been committed, and will be published
//
// Every change to a record, every commit and the publication are fenced by the
// lease's epoch. Each epoch has its own folder, so nothing that an earlier
// jobtracker or its attempts still do can reach the output. A folder is
// recorded before it is made, so it can always be found and removed.
package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/internal/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	version     = 1
	jobPrefix   = "job/"
	taskPrefix  = "task/"
	deleteBatch = 1000
)

// A Store makes changes under one epoch of the lease. Paths are touched as the
// job's submitter. It is safe for concurrent use.
type Store struct {
	Records fspb.JobStoreServiceClient
	Files   *client.Client
	Epoch   uint64
}

// A Scratch is the temporary folder of one job.
type Scratch string

// AttemptDir returns the folder in which an attempt writes its output.
func (s Scratch) AttemptDir(a jobid.Attempt) string { return path.Join(string(s), a.String()) }

func (s Scratch) staged() string { return path.Join(string(s), "staged") }

// ScratchIn names a job's temporary folder. Jobs that read parent skip it.
func (s *Store) ScratchIn(parent string, job jobid.Job) Scratch {
	return Scratch(path.Join(parent, fmt.Sprintf("_%s.%d._TEMPORARY_", job, s.Epoch)))
}

// Load returns the records of all jobs.
func (s *Store) Load(ctx context.Context) ([]*jobpb.JobRecord, error) {
	var jobs []*jobpb.JobRecord
	for record, err := range s.list(ctx, jobPrefix) {
		if err != nil {
			return nil, err
		}
		job := &jobpb.JobRecord{}
		if err := proto.Unmarshal(record.GetValue(), job); err != nil {
			return nil, fault.Corrupt.Errorf("record %s cannot be read: %v", record.GetKey(), err)
		}
		if job.GetVersion() > version {
			return nil, fault.Unsupported.Errorf("record %s has version %d, and this release reads up to %d; run a newer one", record.GetKey(), job.GetVersion(), version)
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func (s *Store) list(ctx context.Context, prefix string) iter.Seq2[*fspb.Record, error] {
	return func(yield func(*fspb.Record, error) bool) {
		for after, more := "", true; more; {
			page, err := s.Records.ListRecords(ctx, &fspb.ListRecordsRequest{Prefix: prefix, After: after})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, record := range page.GetRecords() {
				if !yield(record, nil) {
					return
				}
				after = record.GetKey()
			}
			more = page.GetMore()
		}
	}
}

func encode(job *jobpb.JobRecord) (*fspb.Record, error) {
	job.Version = version
	value, err := proto.Marshal(job)
	return &fspb.Record{Key: jobPrefix + job.GetId(), Value: value}, err
}

// Save puts a job's record.
func (s *Store) Save(ctx context.Context, job *jobpb.JobRecord) error {
	record, err := encode(job)
	if err == nil {
		_, err = s.Records.UpdateRecords(ctx, &fspb.UpdateRecordsRequest{Epoch: s.Epoch, Put: []*fspb.Record{record}})
	}
	return err
}

// Delete drops the record of a job that has been tidied up.
func (s *Store) Delete(ctx context.Context, job jobid.Job) error {
	_, err := s.Records.UpdateRecords(ctx, &fspb.UpdateRecordsRequest{Epoch: s.Epoch, Delete: []string{jobPrefix + string(job)}})
	return err
}

// MakeScratch makes the temporary folder that a saved record names.
func (s *Store) MakeScratch(ctx context.Context, job *jobpb.JobRecord) error {
	return s.Files.As(job.GetUser()).MkdirAll(ctx, Scratch(job.GetScratchDir()).staged(), 0o755)
}

// Commit moves an attempt's files into the staged output. The caller commits a
// task at most once an epoch, and the namenode holds it to that.
func (s *Store) Commit(ctx context.Context, user string, scratch Scratch, a jobid.Attempt) error {
	value, err := proto.Marshal(&jobpb.TaskRecord{Version: version, AttemptId: a.String()})
	if err != nil {
		return err
	}
	_, err = s.Records.CommitTask(rpc.WithUser(ctx, user), &fspb.CommitTaskRequest{
		Epoch:      s.Epoch,
		AttemptDir: scratch.AttemptDir(a),
		StagedDir:  scratch.staged(),
		Record:     &fspb.Record{Key: fmt.Sprintf("%s%s/%d/%s", taskPrefix, a.Job, s.Epoch, a.Task), Value: value},
	})
	return err
}

// Publish puts the staged output in place and saves job, both or neither.
func (s *Store) Publish(ctx context.Context, job *jobpb.JobRecord) error {
	record, err := encode(job)
	if err != nil {
		return err
	}
	_, err = s.Records.PublishOutput(rpc.WithUser(ctx, job.GetUser()), &fspb.PublishOutputRequest{
		Epoch:     s.Epoch,
		StagedDir: Scratch(job.GetScratchDir()).staged(),
		Output:    job.GetSpec().GetOutput(),
		Overwrite: job.GetSpec().GetOverwrite(),
		Record:    record,
	})
	return err
}

// RemoveScratch removes a job's temporary folder, if it has one. After that no
// attempt can write, and no commit can succeed.
func (s *Store) RemoveScratch(ctx context.Context, job *jobpb.JobRecord) error {
	if job.GetScratchDir() == "" {
		return nil
	}
	err := s.Files.As(job.GetUser()).RemoveAll(ctx, job.GetScratchDir())
	if errors.Is(err, client.ErrNotDir) {
		return nil // a file has taken its parent's place
	}
	return err
}

// Tidy follows RemoveScratch once a job has ended. It drops the records of the
// job's tasks, and saves the job as having nothing left to remove.
func (s *Store) Tidy(ctx context.Context, job *jobpb.JobRecord) error {
	var keys []string
	for record, err := range s.list(ctx, taskPrefix+job.GetId()+"/") {
		if err != nil {
			return err
		}
		keys = append(keys, record.GetKey())
	}
	for batch := range slices.Chunk(keys, deleteBatch) {
		if _, err := s.Records.UpdateRecords(ctx, &fspb.UpdateRecordsRequest{Epoch: s.Epoch, Delete: batch}); err != nil {
			return err
		}
	}
	job.ScratchDir = ""
	return s.Save(ctx, job)
}

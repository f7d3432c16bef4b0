package jobstore

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/fspb"
)

// A Scratch is the temporary directory of one job.
type Scratch string

// ScratchIn names a job's temporary directory. Jobs that read parent skip it.
func ScratchIn(parent string, job jobid.Job) Scratch {
	return Scratch(path.Join(parent, "_"+string(job)+"._TEMPORARY_"))
}

// AttemptDir returns the directory in which an attempt writes its output.
func (s Scratch) AttemptDir(a jobid.Attempt) string { return path.Join(string(s), a.String()) }

func (s Scratch) staged() string { return path.Join(string(s), "staged") }

// MakeScratch makes the temporary directory that a saved record names. If tasks have
// been committed it must be there already, or their output is gone.
func (s *Store) MakeScratch(ctx context.Context, job *jobstorepb.Job, committed int) error {
	files, staged := s.Files.As(job.GetUser()), Scratch(job.GetScratchDir()).staged()
	if committed == 0 {
		// The output may replace one that others cannot read, so until then they cannot read it.
		if err := files.MkdirAll(ctx, job.GetScratchDir(), 0o700); err != nil {
			return err
		}
		return files.MkdirAll(ctx, staged, 0o755)
	}
	_, err := files.Stat(ctx, staged)
	if errors.Is(err, fs.ErrNotExist) {
		return errcode.NotFound.Errorf("%s was removed while the job ran", job.GetScratchDir())
	}
	return err
}

// Commit moves an attempt's files into the staged output and saves its outcome,
// both or neither. The namenode lets each task do so once.
func (s *Store) Commit(ctx context.Context, user string, scratch Scratch, a jobid.Attempt, o *jobstorepb.Outcome) error {
	value, err := proto.Marshal(o)
	if err != nil {
		return err
	}
	_, err = s.Records.CommitTask(rpc.WithUser(ctx, user), &fspb.CommitTaskRequest{
		Epoch:      s.Epoch,
		AttemptDir: scratch.AttemptDir(a),
		StagedDir:  scratch.staged(),
		Record:     &fspb.Record{Key: donePrefix(string(a.Job)) + a.Task.String(), Value: value},
	})
	return err
}

// CheckOverwrite refuses an output that holds a file which no job published there. A
// namenode of a release without this check leaves the refusal to Publish.
func (s *Store) CheckOverwrite(ctx context.Context, user, output string) error {
	_, err := s.Records.CheckOverwrite(rpc.WithUser(ctx, user), &fspb.CheckOverwriteRequest{Output: output})
	if errors.Is(err, errcode.Unsupported) {
		return nil
	}
	return err
}

// Publish puts the staged output in place and saves job, both or neither.
func (s *Store) Publish(ctx context.Context, job *jobstorepb.Job) error {
	record, err := encodeJob(job)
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

// RemoveFiles removes the temporary directory and the uploads of a job whose end has
// been saved. After that no attempt can write, and no commit can succeed.
func (s *Store) RemoveFiles(ctx context.Context, job *jobstorepb.Job) (err error) {
	for _, dir := range []string{job.GetScratchDir(), job.GetSpec().GetUploadDir()} {
		if dir != "" {
			err = errors.Join(err, s.removeTemporary(ctx, job.GetUser(), dir))
		}
	}
	return err
}

// removeTemporary removes one of Tusk's own directories, as user. Nobody will want to undelete it, so it is
// not retained.
func (s *Store) removeTemporary(ctx context.Context, user, dir string) error {
	// NotDir means that a file has taken a parent's place.
	if err := s.Files.As(user).Purge(ctx, dir); !errors.Is(err, client.ErrNotDir) {
		return err
	}
	return nil
}

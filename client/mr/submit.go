package mr

import (
	"context"
	"unicode/utf8"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/proto/jobpb"
)

// Options say what to run a job on.
type Options struct {
	// Inputs are files, folders and globs. Among a folder's entries and a
	// glob's matches, names that start with "_" or "." are skipped.
	Inputs []string
	// Output is the folder to make. It appears whole, or not at all.
	Output string
	// Overwrite replaces an Output that is empty or is an earlier job's, and
	// holds none of the inputs. If the job fails, the old output stays.
	Overwrite bool
	// Config holds Hadoop's keys, such as mapreduce.job.reduces, and any that
	// the job reads through Task.Config.
	Config map[string]string
}

// Submit starts a job. A missing input matches fs.ErrNotExist, and an output
// that is in the way fs.ErrExist.
func (c *Cluster) Submit(ctx context.Context, job *Job, opts Options) (*Run, error) {
	spec, err := c.spec(job, opts)
	if err != nil {
		return nil, err
	}
	id, err := c.jobs.Submit(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &Run{cluster: c, id: id}, nil
}

func (c *Cluster) spec(job *Job, opts Options) (*jobpb.JobSpec, error) {
	if len(opts.Inputs) == 0 || opts.Output == "" {
		return nil, fault.Invalid.Errorf("a job needs an input and an output")
	}
	for key, value := range opts.Config {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, fault.Invalid.Errorf("the setting %q=%q is not UTF-8", key, value)
		}
	}
	output, err := c.files.Abs(opts.Output)
	if err != nil {
		return nil, err
	}
	spec := &jobpb.JobSpec{Name: job.name, Output: output, Overwrite: opts.Overwrite, Config: opts.Config}
	for _, name := range opts.Inputs {
		input, err := c.files.Abs(name)
		if err != nil {
			return nil, err
		}
		spec.Inputs = append(spec.Inputs, input)
	}
	return spec, nil
}

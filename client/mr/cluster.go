package mr

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/leader"
	"github.com/tusk/tusk/internal/retry"
	"github.com/tusk/tusk/internal/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// How long to do without a jobtracker: before there is a job, and after.
	submitPatience = 5 * time.Second
	runPatience    = 2 * time.Minute
	// submitGrace lets a submission that is under way finish after its context
	// ends, so that the caller learns of the job and can kill it.
	submitGrace = 2 * time.Second
)

// A Cluster is a connection to a cluster's jobtracker, wherever that runs. It
// is safe for concurrent use.
type Cluster struct {
	files     *client.Client
	namenodes *leader.Conn
	trackers  *rpc.Pool
}

// Dial returns a Cluster, which connects on first use.
func Dial(cfg client.Config) (*Cluster, error) {
	files, err := client.New(cfg)
	if err != nil {
		return nil, err
	}
	secret := auth.Secret(cfg.Credential)
	namenodes, err := leader.Dial(cfg.Namenodes, secret)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	return &Cluster{files: files, namenodes: namenodes, trackers: rpc.NewPool(secret)}, nil
}

// Close ends all calls. Jobs carry on.
func (c *Cluster) Close() error {
	return errors.Join(c.trackers.Close(), c.namenodes.Close(), c.files.Close())
}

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
	req := &jobpb.SubmitJobRequest{SubmissionId: rand.Text(), Spec: spec}
	run := &Run{cluster: c}
	err = c.call(ctx, submitPatience, func(ctx context.Context, jobs jobpb.JobServiceClient, _ func()) error {
		lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() {
			_ = retry.Sleep(lenient, submitGrace)
			cancel()
		})()
		resp, err := jobs.SubmitJob(lenient, req)
		run.id = resp.GetJobId()
		return err
	})
	if err != nil {
		return nil, err
	}
	return run, nil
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

// call runs f against the active jobtracker, and again whenever that cannot be
// reached, until patience runs out. By calling heard, f renews the patience.
func (c *Cluster) call(ctx context.Context, patience time.Duration, f func(ctx context.Context, jobs jobpb.JobServiceClient, heard func()) error) error {
	ctx = rpc.WithUser(ctx, c.files.User())
	pace := retry.Backoff{Min: 5 * time.Millisecond, Max: 200 * time.Millisecond}
	var giveUp time.Time // zero until a try has failed
	for {
		var absent error
		found, err := fspb.NewJobStoreServiceClient(c.namenodes).FindJobtracker(ctx, &fspb.FindJobtrackerRequest{})
		switch addr := found.GetJobtracker().GetAddr(); {
		case errors.Is(err, fault.NotFound):
			absent = fault.Unavailable.Errorf("the cluster has no jobtracker; start one with \"tusk jobtracker\"")
		case err != nil:
			return err
		default:
			conn, err := c.trackers.Get(addr)
			if err == nil {
				err = f(ctx, jobpb.NewJobServiceClient(conn), func() { giveUp = time.Time{} })
			}
			if !errors.Is(err, fault.Unavailable) && !errors.Is(err, fault.NotLeader) {
				return err
			}
			absent = fault.Unavailable.Errorf("the jobtracker at %s does not answer; check that it is running", addr)
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(patience)
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		if time.Now().After(giveUp) {
			return absent
		}
	}
}

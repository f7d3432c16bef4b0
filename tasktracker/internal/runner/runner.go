// Package runner runs attempts as child processes, and owns their local files:
//
//	JOB/ATTEMPT/work/    the working directory, until the attempt ends
//	JOB/ATTEMPT/log.N    the last two MiB of its standard output and error
//	JOB/ATTEMPT/output   a finished map's output
//
// A job's files are removed when the jobtracker says that the job has ended (Forget). An attempt that hangs or
// exceeds its memory budget is killed. By the time an attempt's result is reported, all its processes have been
// killed.
package runner

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/jobpb"
	"github.com/tusk/tusk/tasktracker/internal/localizer"
)

// A Host holds the settings that all attempts on one tasktracker share.
type Host struct {
	Binary    string // the program that runs a built-in job
	Dir       string // the absolute path of the directory for the attempts' files
	Node      string
	Namenodes []string
	Secret    auth.Secret
	Cache     *localizer.Cache
	Log       *slog.Logger
}

// MapOutputPath returns where a map attempt leaves its output.
func (h Host) MapOutputPath(a jobid.Attempt) string { return filepath.Join(h.attemptDir(a), "output") }

func (h Host) jobDir(j jobid.Job) string { return filepath.Join(h.Dir, string(j)) }

func (h Host) attemptDir(a jobid.Attempt) string { return filepath.Join(h.jobDir(a.Job), a.String()) }

// A Runner runs a tasktracker's attempts. Watch and Count may be called from any goroutine. The other methods must
// all be called from one goroutine, and among them only Wait and Close block.
type Runner struct {
	host     Host
	jobs     map[jobid.Job]*job
	routines sync.WaitGroup

	mu                sync.Mutex
	running           map[string]*process // by attempt ID
	succeeded, failed int64
}

// A job is a Runner's state for one job that has files on this tasktracker.
type job struct {
	attempts sync.WaitGroup
	maps     []*jobpb.FinishedAttempt // the finished maps whose output is here; guarded by Runner.mu
}

// New returns a Runner, having removed any files that an earlier run left in host.Dir.
func New(host Host) (*Runner, error) {
	return &Runner{host: host, jobs: map[jobid.Job]*job{}, running: map[string]*process{}}, removeTree(host.Dir)
}

// Launch starts an attempt in the background, and passes its status updates and finally its result to report. If
// ctx ends, the attempt is killed and no result is reported, because the task is not at fault.
func (r *Runner) Launch(ctx context.Context, id jobid.Attempt, spec *jobpb.TaskSpec, report func(*jobpb.TaskReport)) {
	p := newProcess(ctx, r.host, id, spec)
	r.mu.Lock()
	r.running[id.String()] = p
	r.mu.Unlock()

	if r.jobs[id.Job] == nil {
		r.jobs[id.Job] = &job{}
	}
	j, started := r.jobs[id.Job], time.Now()
	j.attempts.Go(func() {
		result := p.run(report)
		r.mu.Lock()
		delete(r.running, id.String())
		if result.GetFailure() == "" {
			r.succeeded++
		} else {
			r.failed++
		}
		if result.GetFailure() == "" && id.Kind == jobid.Map && p.settings.Reducers > 0 {
			j.maps = append(j.maps, &jobpb.FinishedAttempt{Counters: result.GetCounters(), Attempt: &jobpb.Attempt{
				Id: id.String(), Node: r.host.Node, Locality: spec.GetLocality(),
				StartedMs: started.UnixMilli(), FinishedMs: time.Now().UnixMilli(),
			}})
		}
		r.mu.Unlock()
		if ctx.Err() == nil {
			report(&jobpb.TaskReport{News: &jobpb.TaskReport_Result{Result: result}})
		}
		r.remove(p.workDir())
	})
}

// Count returns how many attempts are running, have succeeded and have failed. It may be called from any goroutine.
func (r *Runner) Count() (running, succeeded, failed int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return int64(len(r.running)), r.succeeded, r.failed
}

func (r *Runner) find(attempt string) *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running[attempt]
}

// Kill ends an attempt, if it is still running.
func (r *Runner) Kill(attempt string) {
	if p := r.find(attempt); p != nil {
		p.kill(errKilled)
	}
}

// NotifyReducer passes map completion events to a reducer, if the reducer is still running.
func (r *Runner) NotifyReducer(o *jobpb.Offer) {
	if p := r.find(o.GetAttemptId()); p != nil {
		p.queueCompletions(o.GetOutputs())
	}
}

// mapsPerMessage is how many finished maps go in one Holdings message. It keeps the message within the RPC size
// limit even if each map's counters take maxReport bytes.
const mapsPerMessage = 15

// RetainedOutputs lists each job that has files on this tasktracker, with the finished maps whose output is here.
// The list opens each session, so that the jobtracker need not run those maps again.
func (r *Runner) RetainedOutputs() (held []*jobpb.Holdings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, j := range r.jobs {
		held = append(held, &jobpb.Holdings{JobId: string(id)})
		for maps := range slices.Chunk(j.maps, mapsPerMessage) {
			held = append(held, &jobpb.Holdings{JobId: string(id), Maps: maps})
		}
	}
	return held
}

// Forget removes a job's files, once its attempts have ended.
func (r *Runner) Forget(id jobid.Job) {
	if j := r.jobs[id]; j != nil {
		delete(r.jobs, id)
		r.routines.Go(func() {
			j.attempts.Wait()
			r.remove(r.host.jobDir(id))
		})
	}
}

func (r *Runner) remove(dir string) {
	if err := removeTree(dir); err != nil {
		r.host.Log.Warn("cannot remove a job's files", "error", err)
	}
}

// Wait blocks until every attempt has ended. The caller ends them by cancelling the context given to Launch.
func (r *Runner) Wait() {
	for _, j := range r.jobs {
		j.attempts.Wait()
	}
	r.routines.Wait()
}

// Close removes the files of all jobs. Call it after Wait.
func (r *Runner) Close() error { return removeTree(r.host.Dir) }

// removeTree is like os.RemoveAll, but also removes directories that a task has made read-only.
func removeTree(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(root)
}

// Package runner runs attempts as child processes, and owns their local files:
//
//	JOB/ATTEMPT/work/    the working folder, until the attempt ends
//	JOB/ATTEMPT/log      its standard output and error; log.1 is older
//	JOB/ATTEMPT/output   a finished map's output
//
// A job's files go when it is forgotten. When an attempt's result is reported,
// its whole process group has been killed.
package runner

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// A Host is what all attempts on one tasktracker share.
type Host struct {
	Binary    string // the program that runs an attempt
	Dir       string // absolute
	Node      string
	Namenodes []string
	Secret    auth.Secret
	Log       *slog.Logger
}

// MapOutputPath returns where a map attempt leaves its output.
func (h Host) MapOutputPath(a jobid.Attempt) string { return filepath.Join(h.attemptDir(a), "output") }

func (h Host) jobDir(j jobid.Job) string { return filepath.Join(h.Dir, string(j)) }

func (h Host) attemptDir(a jobid.Attempt) string { return filepath.Join(h.jobDir(a.Job), a.String()) }

// Clear removes the files of all jobs.
func (h Host) Clear() error { return os.RemoveAll(h.Dir) }

// A Runner runs the attempts of one membership. Its methods are for one
// goroutine, and only Close blocks.
type Runner struct {
	ctx      context.Context
	stop     context.CancelFunc
	host     Host
	report   func(jobid.Attempt, *jobpb.TaskReport)
	jobs     map[jobid.Job]*sync.WaitGroup // each job's attempts
	routines sync.WaitGroup

	mu      sync.Mutex
	running map[string]*process // by attempt ID
}

// New returns a Runner that passes each attempt's news to report, which must
// be safe for concurrent use. The end of ctx kills every attempt.
func New(ctx context.Context, host Host, report func(jobid.Attempt, *jobpb.TaskReport)) *Runner {
	r := &Runner{host: host, report: report, jobs: map[jobid.Job]*sync.WaitGroup{}, running: map[string]*process{}}
	r.ctx, r.stop = context.WithCancel(ctx)
	return r
}

// Launch starts an attempt. Whatever happens, a result is reported for it.
func (r *Runner) Launch(id jobid.Attempt, spec *jobpb.TaskSpec) {
	ctx, kill := context.WithCancel(r.ctx)
	p := &process{host: r.host, id: id, spec: spec, kill: kill, offered: make(chan struct{}, 1)}
	r.mu.Lock()
	r.running[id.String()] = p
	r.mu.Unlock()

	if r.jobs[id.Job] == nil {
		r.jobs[id.Job] = &sync.WaitGroup{}
	}
	r.jobs[id.Job].Go(func() {
		defer kill()
		result := p.run(ctx, func(news *jobpb.TaskReport) { r.report(id, news) })
		r.mu.Lock()
		delete(r.running, id.String())
		r.mu.Unlock()
		if r.ctx.Err() == nil { // or else the tasktracker is stopping, which is not the task's fault
			r.report(id, &jobpb.TaskReport{News: &jobpb.TaskReport_Result{Result: result}})
		}
		r.remove(p.workDir())
	})
}

func (r *Runner) find(attempt string) *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running[attempt]
}

// Kill ends an attempt, if it is still running.
func (r *Runner) Kill(attempt string) {
	if p := r.find(attempt); p != nil {
		p.kill()
	}
}

// Offer tells a reducer of finished maps, if it is still running.
func (r *Runner) Offer(o *jobpb.Offer) {
	if p := r.find(o.GetAttemptId()); p != nil {
		p.offer(o.GetOutputs())
	}
}

// Forget removes a job's files, once its attempts have ended.
func (r *Runner) Forget(job jobid.Job) {
	if attempts := r.jobs[job]; attempts != nil {
		delete(r.jobs, job)
		r.routines.Go(func() {
			attempts.Wait()
			r.remove(r.host.jobDir(job))
		})
	}
}

func (r *Runner) remove(dir string) {
	if err := os.RemoveAll(dir); err != nil {
		r.host.Log.Warn("cannot remove a job's files", "error", err)
	}
}

// Close kills every attempt and removes every file.
func (r *Runner) Close() error {
	r.stop()
	for _, attempts := range r.jobs {
		attempts.Wait()
	}
	r.routines.Wait()
	return r.host.Clear()
}

// Package runner runs attempts as child processes, and owns their local files:
//
//	JOB/conf/            the job token, and the settings with which a task's own programs reach the cluster
//	JOB/ATTEMPT/work/    the working directory of an unconfined attempt, until the attempt ends
//	JOB/ATTEMPT/log.N    the last two MiB of its standard output and error
//	JOB/ATTEMPT/output   a finished map's output
//
// An attempt runs in a sandbox unless the jobtracker says otherwise. It then works in the sandbox's own directory, and
// sees nothing of these files but JOB/conf. No attempt is given the cluster credential.
//
// A job's files are removed when the jobtracker says that the job has ended (Forget). An attempt that hangs or
// exceeds its memory budget is killed. By the time an attempt's result is reported, all its processes have been
// killed.
package runner

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/jobpb"
	"github.com/tusk/tusk/tasktracker/internal/localizer"
	"github.com/tusk/tusk/tasktracker/internal/sandbox"
)

// A Host holds the settings that all attempts on one tasktracker share.
type Host struct {
	Binary    string // the program that runs a built-in job
	Dir       string // the absolute path of the directory for the attempts' files
	Node      string
	Addr      string // the address at which this tasktracker serves map output
	Slots     int
	Namenodes []string
	Secret    auth.Secret
	// Cluster is a connection to whichever namenode is the leader.
	Cluster  grpc.ClientConnInterface
	Confiner *sandbox.Confiner
	Cache    *localizer.Cache
	Log      *slog.Logger
}

// MapOutputPath returns where a map attempt leaves its output.
func (h Host) MapOutputPath(a jobid.Attempt) string { return filepath.Join(h.attemptDir(a), "output") }

func (h Host) jobDir(j jobid.Job) string { return filepath.Join(h.Dir, string(j)) }

func (h Host) attemptDir(a jobid.Attempt) string { return filepath.Join(h.jobDir(a.Job), a.String()) }

// A Runner runs a tasktracker's attempts. Watch, Count and RelayFrom may be called from any goroutine. The other
// methods must all be called from one goroutine, and among them only Wait and Close block.
type Runner struct {
	host     Host
	jobs     map[jobid.Job]*job
	routines sync.WaitGroup
	idle     *sandboxPool

	mu                sync.Mutex
	running           map[string]*process // by attempt ID
	succeeded, failed int64
	// relays holds, by map attempt, the address of another tasktracker from which this one fetches the map's output on
	// behalf of its reducers, because that tasktracker does not accept job tokens; see RelayFrom.
	relays map[jobid.Attempt]string
	// removing has a channel for each job whose files are being removed, which is closed when they are gone.
	removing map[jobid.Job]chan struct{}
}

// A job is a Runner's state for one job that has files on this tasktracker.
type job struct {
	attempts sync.WaitGroup
	maps     []*jobpb.FinishedAttempt // the finished maps whose output is here; guarded by Runner.mu
	setup    jobSetup
}

// New returns a Runner, having removed any files that an earlier run left in host.Dir.
func New(host Host) (*Runner, error) {
	return &Runner{
		host: host, jobs: map[jobid.Job]*job{}, running: map[string]*process{}, relays: map[jobid.Attempt]string{},
		removing: map[jobid.Job]chan struct{}{},
		// A slot's next attempt may start while the last one's sandbox is still being emptied, so a slot can need two.
		idle: &sandboxPool{limit: 2 * host.Slots, log: host.Log},
	}, sandbox.RemoveTree(host.Dir)
}

// Launch starts an attempt in the background, and passes its status updates and finally its result to report. If
// ctx ends, the attempt is killed and no result is reported, because the task is not at fault.
func (r *Runner) Launch(ctx context.Context, id jobid.Attempt, spec *jobpb.TaskSpec, report func(*jobpb.TaskReport)) {
	if r.jobs[id.Job] == nil {
		r.jobs[id.Job] = &job{setup: jobSetup{lock: make(chan struct{}, 1)}}
	}
	j, started := r.jobs[id.Job], time.Now()
	p := newProcess(ctx, r.host, id, spec)
	if spec.GetUnconfined() {
		p.child = &unconfinedChild{process: p, setup: &j.setup}
	} else {
		p.child = &confinedChild{process: p, setup: &j.setup, pool: r.idle}
	}
	r.mu.Lock()
	r.running[id.String()] = p
	removed := r.removing[id.Job] // a job's commit task may arrive while Forget is still removing the job's files
	r.mu.Unlock()

	j.attempts.Go(func() {
		if removed != nil {
			<-removed
		}
		result := p.run(report)
		r.mu.Lock()
		delete(r.running, id.String())
		if result.GetFailure() == "" {
			r.succeeded++
		} else {
			r.failed++
		}
		// Record a finished map, so that a later jobtracker can reuse its output. A map that also wrote files to the
		// job's output (side files) is left out, because that jobtracker could not tell whether they were committed.
		if result.GetFailure() == "" && id.Kind == jobid.Map && p.settings.Reducers > 0 && !result.GetSideFiles() {
			j.maps = append(j.maps, &jobpb.FinishedAttempt{Counters: result.GetCounters(), Attempt: &jobpb.Attempt{
				Id: id.String(), Node: r.host.Node, Locality: spec.GetLocality(),
				StartedMs: started.UnixMilli(), FinishedMs: time.Now().UnixMilli(),
			}})
		}
		r.mu.Unlock()
		if ctx.Err() == nil {
			report(&jobpb.TaskReport{News: &jobpb.TaskReport_Result{Result: result}})
		}
		p.child.cleanUp()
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

// AllowCommit tells an attempt that it may commit its output, if the attempt is still running.
func (r *Runner) AllowCommit(attempt string) {
	if p := r.find(attempt); p != nil {
		p.queue(&jobpb.TaskCommand{MayCommit: true})
	}
}

// NotifyReducer passes map completion events to a reducer, if the reducer is still running.
func (r *Runner) NotifyReducer(o *jobpb.Offer) {
	p := r.find(o.GetAttemptId())
	if p == nil {
		return
	}
	for _, output := range o.GetOutputs() {
		if id, err := jobid.ParseAttempt(output.GetAttemptId()); err == nil && output.GetNeedsRelay() {
			r.mu.Lock()
			r.relays[id] = output.GetAddr()
			r.mu.Unlock()
			output.Addr = r.host.Addr
		}
		p.queue(&jobpb.TaskCommand{AttemptId: output.GetAttemptId(), Addr: output.GetAddr()})
	}
}

// RelayFrom returns the address of the tasktracker that holds a map's output, if that tasktracker does not accept job
// tokens, as during a rolling upgrade. Otherwise it returns "".
func (r *Runner) RelayFrom(id jobid.Attempt) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.relays[id]
}

// mapsPerMessage is how many finished maps go in one Holdings message, which tells the jobtracker what map outputs
// this tasktracker still has. It keeps the message within the RPC size limit even if each map's counters take
// maxReport bytes.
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
		r.mu.Lock()
		maps.DeleteFunc(r.relays, func(a jobid.Attempt, _ string) bool { return a.Job == id })
		removed := make(chan struct{})
		r.removing[id] = removed
		r.mu.Unlock()
		r.routines.Go(func() {
			j.attempts.Wait()
			r.idle.closeJob(&j.setup)
			r.host.remove(r.host.jobDir(id))
			close(removed)
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.removing[id] == removed {
				delete(r.removing, id)
			}
		})
	}
}

func (h Host) remove(dir string) {
	if err := sandbox.RemoveTree(dir); err != nil {
		h.Log.Warn("cannot remove a job's files", "error", err)
	}
}

// Wait blocks until every attempt has ended. The caller ends them by cancelling the context given to Launch.
func (r *Runner) Wait() {
	for _, j := range r.jobs {
		j.attempts.Wait()
	}
	r.routines.Wait()
}

// Close ends the sandboxes, and removes the files of all jobs. Call it after Wait.
func (r *Runner) Close() error {
	for _, j := range r.jobs {
		r.idle.closeJob(&j.setup)
	}
	return sandbox.RemoveTree(r.host.Dir)
}

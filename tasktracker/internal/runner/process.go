package runner

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/internal/base/proc"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/task"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// drainTimeout is how long a process that left the session may hold the log open.
	drainTimeout = time.Second
	// maxReport bounds a message from a task, whose binary may be anyone's. The most
	// counters with the longest names take half of it.
	maxReport = 64 << 10
)

var errKilled = errors.New("was killed")

// A process is the tasktracker's side of the protocol in package task.
type process struct {
	host     Host
	id       jobid.Attempt
	spec     *jobpb.TaskSpec
	settings jobconf.Settings
	ctx      context.Context
	kill     context.CancelCauseFunc // the cause is the attempt's failure

	// What Runner.Watch goes by.
	leader     atomic.Int64 // of its session; 0 while there is none
	quietLooks atomic.Int64

	// Offers wait here, so that a stalled reducer holds up no one else. The
	// attempts of the job's maps bound them.
	mu      sync.Mutex
	offers  []*jobpb.MapOutput
	offered chan struct{}
}

func newProcess(ctx context.Context, host Host, id jobid.Attempt, spec *jobpb.TaskSpec) *process {
	p := &process{host: host, id: id, spec: spec, offered: make(chan struct{}, 1)}
	p.settings, _ = jobconf.Parse(spec.GetJob().GetConfig()) // the jobtracker has checked them
	p.ctx, p.kill = context.WithCancelCause(ctx)
	return p
}

func (p *process) workDir() string { return filepath.Join(p.host.attemptDir(p.id), "work") }

func (p *process) memoryMiB() int { return p.settings.Policy(p.id.Kind).MemoryMiB }

// run returns the attempt's result, having passed its other news to report.
func (p *process) run(report func(*jobpb.TaskReport)) *jobpb.TaskResult {
	defer p.kill(nil)
	log := &taskLog{dir: p.host.attemptDir(p.id)}
	defer log.close()
	result, err := p.execute(log, report)
	if err != nil {
		result = task.Failed("could not be started: " + err.Error())
	}
	result.Log = log.end()
	return result
}

func (p *process) execute(log io.Writer, report func(*jobpb.TaskReport)) (*jobpb.TaskResult, error) {
	if err := os.MkdirAll(p.workDir(), 0o700); err != nil {
		return nil, err
	}
	files, err := p.host.Cache.Localize(p.ctx, p.spec.GetUser(), p.spec.GetJob(), p.workDir())
	if err != nil {
		return nil, err
	}
	defer files.Release()
	cmd := p.command(cmp.Or(files.Binary, p.host.Binary), log)
	pipes, err := start(cmd)
	if err != nil {
		return nil, err
	}
	p.leader.Store(int64(cmd.Process.Pid))

	// The family is killed before its leader is reaped, while the ID is still ours.
	ctx, end := context.WithCancel(p.ctx)
	var routines sync.WaitGroup
	routines.Go(func() { p.instruct(ctx, pipes.orders) })
	routines.Go(func() {
		<-ctx.Done()
		leader := cmd.Process.Pid
		if p.ctx.Err() != nil || !proc.Alone(leader) {
			proc.KillFamily(leader)
		}
		_ = syscall.Kill(-leader, syscall.SIGKILL)
		pipes.close() // a daemon that the task left may hold the other ends for ever
	})
	result := p.listen(pipes.reports, report)
	cause := context.Cause(p.ctx)
	end()
	routines.Wait()
	p.leader.Store(0)
	_ = cmd.Wait() // ProcessState says the same
	if err := files.Verify(); err != nil {
		return task.Failed("failed: " + err.Error()), nil
	}
	switch {
	case result != nil:
		return result, nil
	case cause != nil:
		return task.Failed(cause.Error()), nil
	}
	return task.Failed("ended with " + cmd.ProcessState.String()), nil
}

func (p *process) command(binary string, log io.Writer) *exec.Cmd {
	return &exec.Cmd{
		Path: binary,
		Args: []string{"tusk", "task", p.id.String()}, // for ps
		Dir:  p.workDir(),
		// The collector works harder near the budget, rather than let the heap pass it.
		Env:         append(os.Environ(), task.EnvVar+"=1", "PWD="+p.workDir(), "TMPDIR="+p.workDir(), fmt.Sprintf("GOMEMLIMIT=%dMiB", p.memoryMiB()*3/4)),
		Stdout:      log,
		Stderr:      log,
		SysProcAttr: proc.NewSession(),
		WaitDelay:   drainTimeout,
	}
}

// pipes holds one end of each of a task's pipes.
type pipes struct{ orders, reports, lifeline *os.File }

func (p pipes) close() { _, _, _ = p.orders.Close(), p.reports.Close(), p.lifeline.Close() }

// start starts cmd, and returns our ends.
func start(cmd *exec.Cmd) (ours pipes, err error) {
	var theirs pipes
	var errs [3]error
	theirs.orders, ours.orders, errs[0] = os.Pipe()
	ours.reports, theirs.reports, errs[1] = os.Pipe()
	theirs.lifeline, ours.lifeline, errs[2] = os.Pipe()
	defer theirs.close()
	if err = cmp.Or(errs[:]...); err == nil {
		cmd.ExtraFiles = []*os.File{theirs.orders, theirs.reports, theirs.lifeline}
		err = cmd.Start()
	}
	if err != nil {
		ours.close()
	}
	return ours, err
}

// listen returns the result, or nil if the process dies without one.
func (p *process) listen(reports io.Reader, report func(*jobpb.TaskReport)) *jobpb.TaskResult {
	for r := bufio.NewReader(reports); ; {
		news := &jobpb.TaskReport{}
		if (protodelim.UnmarshalOptions{MaxSize: maxReport}).UnmarshalFrom(r, news) != nil || news.GetResult() != nil {
			return news.GetResult()
		}
		p.quietLooks.Store(0)
		report(news)
	}
}

// instruct writes to the process until ctx ends or the process does.
func (p *process) instruct(ctx context.Context, orders io.Writer) {
	w := bufio.NewWriter(orders) // it keeps the first error for Flush
	_, _ = protodelim.MarshalTo(w, &jobpb.TaskStart{
		Version:       rpc.Version,
		Spec:          p.spec,
		Namenodes:     p.host.Namenodes,
		Credential:    string(p.host.Secret),
		Node:          p.host.Node,
		MapOutputPath: p.host.MapOutputPath(p.id),
	})
	for w.Flush() == nil {
		select {
		case <-p.offered:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		offers := p.offers
		p.offers = nil
		p.mu.Unlock()
		for _, o := range offers {
			_, _ = protodelim.MarshalTo(w, o)
		}
	}
}

func (p *process) offer(outputs []*jobpb.MapOutput) {
	p.mu.Lock()
	p.offers = append(p.offers, outputs...)
	p.mu.Unlock()
	select {
	case p.offered <- struct{}{}:
	default:
	}
}

package runner

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/task"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// drainTimeout is how long to wait for the log's pipe to close after the task has exited. A child that left the
	// task's Unix session may still hold the pipe open.
	drainTimeout = time.Second
	// maxReport bounds the size of a message from a task, because the task's binary is untrusted. A report with the
	// most counters allowed, all with the longest names, takes 55 KiB.
	maxReport = 64 << 10
)

var errKilled = errors.New("was killed")

// A child is one way to run an attempt's process: confined or unconfined.
type child interface {
	// start prepares the attempt's files and starts its program, whose standard output and error go to log and whose
	// further descriptors are pipes. It returns the ID of a session leader from which the attempt's processes descend.
	start(log io.Writer, pipes []*os.File) (leader int, err error)
	// mapOutputPath returns where a map must write its output, as the task sees it.
	mapOutputPath() string
	// stop kills the attempt's processes and says how the program ended, or why it never began.
	stop() (status string, err error)
	// collect checks the files that the attempt has left, such as a map's output, and keeps those that are needed. It
	// is called after stop.
	collect() error
	// cleanUp releases whatever start took, even if start failed.
	cleanUp()
}

// A process is the child process of one attempt. It implements the tasktracker's side of the pipe protocol that
// package task describes.
type process struct {
	host     Host
	id       jobid.Attempt
	spec     *jobpb.TaskSpec
	settings jobconf.Settings
	child    child
	ctx      context.Context
	kill     context.CancelCauseFunc // the cause becomes the attempt's failure message

	// These fields are read by Runner.Watch.
	leader    atomic.Int64 // the PID that child.start returned; 0 while no process runs
	idlePolls atomic.Int64 // polls by Runner.Watch since the task last reported

	// Commands queue here until they are written to the task, so that a stalled task does not block the tasktracker's
	// session. The queue is bounded by the number of the job's map attempts.
	mu            sync.Mutex
	commands      []*jobpb.TaskCommand
	commandsReady chan struct{}
}

func newProcess(ctx context.Context, host Host, id jobid.Attempt, spec *jobpb.TaskSpec) *process {
	p := &process{host: host, id: id, spec: spec, commandsReady: make(chan struct{}, 1)}
	p.settings, _ = jobconf.Parse(spec.GetJob().GetConfig()) // the jobtracker has validated the configuration
	p.ctx, p.kill = context.WithCancelCause(ctx)
	return p
}

// args returns the command line that ps shows for the task.
func (p *process) args() []string { return []string{"tusk", "task", p.id.String()} }

func (p *process) memoryMiB() int { return p.settings.Policy(p.id.Kind).MemoryMiB }

// run runs the attempt and returns its result. Progress and status updates are passed to report meanwhile.
func (p *process) run(report func(*jobpb.TaskReport)) *jobpb.TaskResult {
	defer p.kill(nil)
	log := &taskLog{dir: p.host.attemptDir(p.id)}
	defer log.close()
	result, err := p.execute(log, report)
	if err != nil {
		result = task.Failed("could not be started: " + err.Error())
	}
	result.Log = log.tail()
	return result
}

func (p *process) execute(log io.Writer, report func(*jobpb.TaskReport)) (*jobpb.TaskResult, error) {
	if err := os.MkdirAll(p.host.attemptDir(p.id), 0o700); err != nil {
		return nil, err
	}
	pipes, err := p.start(log)
	if err != nil {
		return nil, err
	}
	ctx, end := context.WithCancel(p.ctx)
	var routines sync.WaitGroup
	var status string
	routines.Go(func() { p.sendCommands(ctx, pipes.commands) })
	routines.Go(func() {
		<-ctx.Done()
		p.leader.Store(0)
		status, err = p.child.stop()
		// Closing the pipes unblocks their readers. Otherwise a daemon that the task started could
		// hold the other ends open for ever.
		pipes.close()
	})
	result := p.readReports(pipes.reports, report)
	cause := context.Cause(p.ctx)
	end()
	routines.Wait()
	if err != nil {
		return nil, err
	}
	if err := p.child.collect(); err != nil {
		return task.Failed("failed: " + err.Error()), nil
	}
	switch {
	case result != nil:
		return result, nil
	case cause != nil:
		return task.Failed(cause.Error()), nil
	}
	return task.Failed("ended with " + status), nil
}

// pipes holds one end of each pipe between the tasktracker and a task. Commands go to the task and reports come
// back. Nothing is written to parentDeath: the task exits when it sees that pipe close.
type pipes struct{ commands, reports, parentDeath *os.File }

func (p pipes) close() { _, _, _ = p.commands.Close(), p.reports.Close(), p.parentDeath.Close() }

// start starts the task with its ends of the pipes, and returns the tasktracker's ends.
func (p *process) start(log io.Writer) (ours pipes, err error) {
	var theirs pipes
	var errs [3]error
	theirs.commands, ours.commands, errs[0] = os.Pipe()
	ours.reports, theirs.reports, errs[1] = os.Pipe()
	theirs.parentDeath, ours.parentDeath, errs[2] = os.Pipe()
	defer theirs.close()
	if err = cmp.Or(errs[:]...); err == nil {
		var leader int
		leader, err = p.child.start(log, []*os.File{theirs.commands, theirs.reports, theirs.parentDeath})
		p.leader.Store(int64(leader))
	}
	if err != nil {
		ours.close()
	}
	return ours, err
}

// readReports passes the task's progress and status updates to report, and returns the task's result. It returns
// nil if the process exits without sending a result.
//
// Unknown protobuf fields are dropped. The jobtracker would end this tasktracker's session if it got one, which
// kills the attempts of all users.
func (p *process) readReports(reports io.Reader, report func(*jobpb.TaskReport)) *jobpb.TaskResult {
	dropUnknown := proto.UnmarshalOptions{DiscardUnknown: true}
	for r := bufio.NewReader(reports); ; {
		update := &jobpb.TaskReport{}
		err := protodelim.UnmarshalOptions{MaxSize: maxReport, UnmarshalOptions: dropUnknown}.UnmarshalFrom(r, update)
		if err != nil || update.GetResult() != nil {
			return update.GetResult()
		}
		p.idlePolls.Store(0)
		report(update)
	}
}

// sendCommands sends the task its TaskStart message and then the queued commands. It returns when
// ctx ends or the pipe breaks.
func (p *process) sendCommands(ctx context.Context, commands io.Writer) {
	w := bufio.NewWriter(commands) // a write error is kept and returned by Flush
	_, _ = protodelim.MarshalTo(w, &jobpb.TaskStart{
		Version:       rpc.Version,
		Spec:          p.spec,
		Namenodes:     p.host.Namenodes,
		Credential:    string(p.jobToken()),
		Node:          p.host.Node,
		MapOutputPath: p.child.mapOutputPath(),
	})
	for w.Flush() == nil {
		select {
		case <-p.commandsReady:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		queued := p.commands
		p.commands = nil
		p.mu.Unlock()
		for _, command := range queued {
			_, _ = protodelim.MarshalTo(w, command)
		}
	}
}

func (p *process) queue(command *jobpb.TaskCommand) {
	p.mu.Lock()
	p.commands = append(p.commands, command)
	p.mu.Unlock()
	select {
	case p.commandsReady <- struct{}{}:
	default:
	}
}

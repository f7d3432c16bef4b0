package runner

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/internal/engine/task"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/internal/rpc"
	"github.com/tusk/tusk/proto/jobpb"
)

// drainTimeout is how long a process that left the group may hold the log open.
const drainTimeout = time.Second

// A process is the tasktracker's side of the protocol in package task.
type process struct {
	host Host
	id   jobid.Attempt
	spec *jobpb.TaskSpec
	kill context.CancelFunc

	// Offers wait here, so that a stalled reducer holds up no one else. The
	// attempts of the job's maps bound them.
	mu      sync.Mutex
	offers  []*jobpb.MapOutput
	offered chan struct{}
}

func (p *process) workDir() string { return filepath.Join(p.host.attemptDir(p.id), "work") }

// run returns the attempt's result, having passed its other news to report.
func (p *process) run(ctx context.Context, report func(*jobpb.TaskReport)) *jobpb.TaskResult {
	log := &taskLog{path: filepath.Join(p.host.attemptDir(p.id), "log")}
	defer log.close()
	result, err := p.execute(ctx, log, report)
	if err != nil {
		result = &jobpb.TaskResult{Failure: strings.ToValidUTF8("could not be started: "+err.Error(), "?")}
	}
	if result.GetFailure() == "" {
		return result
	}
	if split := p.spec.GetSplit(); split != nil {
		result.Failure += fmt.Sprintf(" (split %s:%d+%d)", split.GetPath(), split.GetOffset(), split.GetLength())
	}
	result.LogTail = log.tail()
	return result
}

func (p *process) execute(ctx context.Context, log io.Writer, report func(*jobpb.TaskReport)) (*jobpb.TaskResult, error) {
	cmd := exec.Command(p.host.Binary, "task", p.id.String()) // the arguments are for ps
	cmd.Dir = p.workDir()
	cmd.Env = append(cmd.Environ(), task.EnvVar+"=1", "TMPDIR="+cmd.Dir)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = drainTimeout
	orders, reports, err := start(cmd)
	if err != nil {
		return nil, err
	}
	defer orders.Close()
	defer reports.Close()

	// The group is killed before its leader is reaped, while the ID is still ours.
	ctx, end := context.WithCancel(ctx)
	var routines sync.WaitGroup
	routines.Go(func() { p.instruct(ctx, orders) })
	routines.Go(func() {
		<-ctx.Done()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	})
	result := listen(reports, report)
	end()
	routines.Wait()
	_ = cmd.Wait() // ProcessState says the same
	if result == nil {
		result = &jobpb.TaskResult{Failure: "ended with " + cmd.ProcessState.String()}
	}
	return result, nil
}

// start starts cmd in a new folder, and returns our ends of its two pipes.
func start(cmd *exec.Cmd) (orders, reports *os.File, err error) {
	if err := os.MkdirAll(cmd.Dir, 0o700); err != nil {
		return nil, nil, err
	}
	theirOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer theirOrders.Close()
	reports, theirReports, err := os.Pipe()
	if err == nil {
		defer theirReports.Close()
		cmd.ExtraFiles = []*os.File{theirOrders, theirReports}
		err = cmd.Start()
	}
	if err != nil {
		_, _ = orders.Close(), reports.Close()
		return nil, nil, err
	}
	return orders, reports, nil
}

// listen returns the result, or nil if the process dies without one.
func listen(reports io.Reader, report func(*jobpb.TaskReport)) *jobpb.TaskResult {
	r := bufio.NewReader(reports)
	for {
		news := &jobpb.TaskReport{}
		if protodelim.UnmarshalFrom(r, news) != nil || news.GetResult() != nil {
			return news.GetResult()
		}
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

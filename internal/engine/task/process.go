// Package task is the inside of a task process: it talks to the tasktracker,
// and joins a job's code to its input, the shuffle and its output.
//
// A tasktracker starts the process as the leader of a new process group, with
// EnvVar set and a pipe on each of two descriptors:
//
//	3, to the task:   TaskStart, then a MapOutput for each finished map
//	4, from the task: TaskReport messages, the last of them its result
//
// Standard output and error belong to the job's code, and go to its log. When
// descriptor 3 closes, the tasktracker is gone, and the task kills its group.
package task

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/internal/engine/shuffle"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/internal/rpc"
	"github.com/tusk/tusk/proto/jobpb"
)

// EnvVar is set in the environment of a task process.
const EnvVar = "TUSK_TASK"

const (
	reportEvery = 250 * time.Millisecond
	maxFailure  = 2 << 10
)

// RunIfTask returns at once unless this process is a task. Otherwise it calls
// run with the attempt, reports the result and exits.
func RunIfTask(run func(context.Context, *Attempt) error) {
	if os.Getenv(EnvVar) == "" {
		return
	}
	// The job's own children are not tasks.
	_ = os.Unsetenv(EnvVar)
	syscall.CloseOnExec(3)
	syscall.CloseOnExec(4)

	if err := serve(bufio.NewReader(os.NewFile(3, "orders")), os.NewFile(4, "reports"), run); err != nil {
		fmt.Fprintf(os.Stderr, "%s is set, but no tasktracker is listening: %v\n", EnvVar, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(orders *bufio.Reader, reports io.Writer, run func(context.Context, *Attempt) error) error {
	var start jobpb.TaskStart
	if err := protodelim.UnmarshalFrom(orders, &start); err != nil {
		return err
	}
	offers := make(chan shuffle.Offer)
	fetched := make(chan struct{})
	go listen(orders, offers, fetched) // it ends with the process

	r := &reporter{dst: reports}
	result := &jobpb.TaskResult{}
	a, err := newAttempt(&start, r, offers, fetched)
	if err == nil {
		err = a.run(run)
		result.Counters = a.Counters.List()
	}
	if err != nil {
		text := "failed: " + err.Error()
		result = &jobpb.TaskResult{Failure: strings.ToValidUTF8(text[:min(len(text), maxFailure)], "?")}
	}
	return r.send(&jobpb.TaskReport{News: &jobpb.TaskReport_Result{Result: result}})
}

// listen passes on offers until fetched closes, and ends the process group
// when the tasktracker goes.
func listen(orders *bufio.Reader, offers chan<- shuffle.Offer, fetched <-chan struct{}) {
	for {
		var output jobpb.MapOutput
		err := protodelim.UnmarshalFrom(orders, &output)
		attempt, idErr := jobid.ParseAttempt(output.GetAttemptId())
		if errors.Join(err, idErr) != nil {
			_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
			os.Exit(1)
		}
		select {
		case offers <- shuffle.Offer{Attempt: attempt, Addr: output.GetAddr()}:
		case <-fetched:
		}
	}
}

func checkVersion(start *jobpb.TaskStart) error {
	if v := start.GetVersion(); v != rpc.Version {
		return fault.Unsupported.Errorf("the task binary speaks protocol version %q and its tasktracker %q; use one release for both", rpc.Version, v)
	}
	return nil
}

// A reporter sends reports from any goroutine.
type reporter struct {
	mu  sync.Mutex
	dst io.Writer
}

// send fails only if the tasktracker is gone, and then listen ends the process.
func (r *reporter) send(report *jobpb.TaskReport) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := protodelim.MarshalTo(r.dst, report)
	return err
}

// sendProgress reports each change in done, a share of 1, until ctx ends.
func (r *reporter) sendProgress(ctx context.Context, done func() float64) {
	tick := time.NewTicker(reportEvery)
	defer tick.Stop()
	var last int32
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		if now := int32(1000 * min(done(), 1)); now != last {
			last = now
			_ = r.send(&jobpb.TaskReport{News: &jobpb.TaskReport_Progress{Progress: now}})
		}
	}
}

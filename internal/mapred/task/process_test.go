package task

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/internal/base/proc"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/jobpb"
)

// The test job starts child processes, reports that it has, and then behaves as its name says.
func TestMain(m *testing.M) {
	RunIfTask(func(_ context.Context, a *Attempt) error {
		child := exec.Command("sh", "-c", fmt.Sprintf(`for i in $(seq 30); do sleep 600 & done; echo "started$%s"; wait`, EnvVar))
		child.Stdout = os.Stdout
		child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as "timeout" does
		sibling := exec.Command("sleep", "600")
		sibling.Stdout = os.Stdout
		if err := errors.Join(sibling.Start(), child.Start()); err != nil {
			return err
		}
		switch a.Spec.GetJob().GetName() {
		case "returns":
			return nil
		case "logs":
			_, err := fmt.Fprintln(os.Stderr, "unheard")
			return err
		}
		_ = child.Wait()
		os.Exit(1)
		return nil
	})
	os.Exit(m.Run())
}

// launched holds a tasktracker's ends of a task's pipes. It does not read the log.
type launched struct {
	commands        io.Writer
	parentDeath     io.Closer
	reports, stdout *bufio.Reader
}

func launch(t *testing.T, version, job string) launched {
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = r.Close(), w.Close() })
		return r, w
	}
	theirOrders, commands := pipe()
	reports, theirReports := pipe()
	theirLifeline, parentDeath := pipe()
	stdout, theirStdout := pipe()
	log, theirLog := pipe()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), EnvVar+"=1")
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = theirStdout, theirLog, []*os.File{theirOrders, theirReports, theirLifeline}
	cmd.SysProcAttr = proc.NewSession()
	_, err := protodelim.MarshalTo(commands, &jobpb.TaskStart{
		Version: version, Namenodes: []string{"127.0.0.1:0"}, Credential: "credential",
		Spec: &jobpb.TaskSpec{AttemptId: "attempt_1_0001_m_000000_1000", User: "alice", Job: &jobpb.JobSpec{Name: job}},
	})
	if err := errors.Join(err, log.Close(), cmd.Start(), theirReports.Close(), theirStdout.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		proc.KillFamily(cmd.Process.Pid)
		_ = cmd.Wait()
	})
	return launched{commands, parentDeath, bufio.NewReader(reports), bufio.NewReader(stdout)}
}

func (l launched) result(t *testing.T) *jobpb.TaskResult {
	var report jobpb.TaskReport
	for report.GetResult() == nil {
		if err := protodelim.UnmarshalFrom(l.reports, &report); err != nil {
			t.Fatalf("the task ended without a result: %v", err)
		}
	}
	return report.GetResult()
}

func TestATaskAndItsChildrenDieWithTheTasktracker(t *testing.T) {
	for job, finishes := range map[string]bool{"exits with its child": false, "returns": true, "logs": true} {
		t.Run(job, func(t *testing.T) {
			t.Parallel()
			task := launch(t, rpc.Version, job)
			// An unread map completion event must not keep the task from noticing that the tasktracker has died.
			if _, err := protodelim.MarshalTo(task.commands, &jobpb.MapOutput{AttemptId: "attempt_1_0001_m_000001_1000"}); err != nil {
				t.Fatal(err)
			}
			if line, err := task.stdout.ReadString('\n'); line != "started\n" {
				t.Fatalf("the child said %q, %v", line, err)
			}
			if finishes {
				task.result(t)
			}
			_ = task.parentDeath.Close() // as the kernel does when a tasktracker is killed
			if rest, err := io.ReadAll(task.stdout); len(rest) > 0 || err != nil {
				t.Errorf("once all had gone, their output ended with %q, %v", rest, err)
			}
		})
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	if failure := launch(t, "0", "returns").result(t).GetFailure(); !strings.Contains(failure, "protocol version") {
		t.Errorf("got %q", failure)
	}
}

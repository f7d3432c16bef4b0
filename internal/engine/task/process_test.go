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

	"github.com/tusk/tusk/internal/machine"
	"github.com/tusk/tusk/internal/rpc"
	"github.com/tusk/tusk/proto/jobpb"
)

func TestMain(m *testing.M) {
	RunIfTask(func(context.Context, *Attempt) error {
		child := exec.Command("sh", "-c", fmt.Sprintf(`echo "started$%s"; exec sleep 600`, EnvVar))
		child.Stdout, child.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setpgid: true} // as "timeout" does
		return child.Run()
	})
	os.Exit(m.Run())
}

// launch does what a tasktracker does, and returns its ends of the pipes.
func launch(t *testing.T, version string) (orders io.Closer, reports, stdout *bufio.Reader) {
	theirOrders, ourOrders, err1 := os.Pipe()
	ourReports, theirReports, err2 := os.Pipe()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), EnvVar+"=1")
	cmd.ExtraFiles = []*os.File{theirOrders, theirReports}
	cmd.SysProcAttr = machine.NewSession()
	out, err3 := cmd.StdoutPipe()
	_, err4 := protodelim.MarshalTo(ourOrders, &jobpb.TaskStart{
		Version: version, Namenodes: []string{"127.0.0.1:0"}, Credential: "credential",
		Spec: &jobpb.TaskSpec{AttemptId: "attempt_1_0001_m_000000_1000", User: "alice", Job: &jobpb.JobSpec{}},
	})
	if err := errors.Join(err1, err2, err3, err4, cmd.Start(), theirOrders.Close(), theirReports.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		machine.KillFamily(cmd.Process.Pid)
		_, _, _ = cmd.Wait(), ourOrders.Close(), ourReports.Close()
	})
	return ourOrders, bufio.NewReader(ourReports), bufio.NewReader(out)
}

func TestATaskAndItsChildrenDieWithTheTasktracker(t *testing.T) {
	orders, _, stdout := launch(t, rpc.Version)
	if line, err := stdout.ReadString('\n'); line != "started\n" {
		t.Fatalf("the child said %q, %v", line, err)
	}
	_ = orders.Close() // as the kernel does when a tasktracker is killed
	if rest, err := io.ReadAll(stdout); len(rest) > 0 || err != nil {
		t.Errorf("once both had gone, their output ended with %q, %v", rest, err)
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	_, reports, _ := launch(t, "0")
	var report jobpb.TaskReport
	if err := protodelim.UnmarshalFrom(reports, &report); err != nil || !strings.Contains(report.GetResult().GetFailure(), "protocol version") {
		t.Errorf("got %v, %v", &report, err)
	}
}

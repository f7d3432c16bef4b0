package tasktracker

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
	"github.com/tusk/tusk/tasktracker/internal/runner"
)

// A script is the stream of a fake jobtracker that sends its commands and then hangs up.
type script struct {
	grpc.ClientStream
	commands []*jobpb.WorkResponse
}

func (*script) Send(*jobpb.WorkRequest) error { return nil }

func (s *script) Recv() (next *jobpb.WorkResponse, _ error) {
	if len(s.commands) == 0 {
		return nil, io.EOF
	}
	next, s.commands = s.commands[0], s.commands[1:]
	return next, nil
}

// noNamenodes fails every call, and so every attempt before its process starts.
type noNamenodes struct{ grpc.ClientConnInterface }

func (noNamenodes) Invoke(context.Context, string, any, any, ...grpc.CallOption) error {
	return io.ErrClosedPipe
}

func TestOnlyAnAttemptOfTheMembershipsEpochIsLaunched(t *testing.T) {
	for epoch, want := range map[uint64]struct {
		end      error
		launched int64
	}{6: {errcode.Fenced, 0}, 7: {io.EOF, 1}, 8: {errcode.Fenced, 0}} {
		attempts, err := runner.New(runner.Host{Dir: t.TempDir(), Cluster: noNamenodes{}, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		id := jobid.Attempt{Task: jobid.Task{Job: "job_1_0001", Kind: jobid.Map}, Epoch: epoch}
		launch := &jobpb.WorkResponse{Message: &jobpb.WorkResponse_Launch{Launch: &jobpb.TaskSpec{AttemptId: id.String()}}}
		s := &session{epoch: 7, silence: time.NewTimer(time.Hour), stream: &script{commands: []*jobpb.WorkResponse{launch}}}

		err = s.handleCommands(t.Context(), attempts)
		attempts.Wait()
		if _, _, launched := attempts.Count(); !errors.Is(err, want.end) || launched != want.launched {
			t.Errorf("under epoch 7, a command of epoch %d launched %d attempts, and the session ended with: %v", epoch, launched, err)
		}
	}
}

package tasktracker

import (
	"context"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
	"github.com/tusk/tusk/tasktracker/internal/runner"
)

// A session is one Work stream to the jobtracker.
type session struct {
	epoch     uint64
	deadAfter time.Duration
	silence   *time.Timer // ends the session when the jobtracker has sent nothing for too long

	sending sync.Mutex
	stream  jobpb.TrackerService_WorkClient
}

// send sends a message to the jobtracker. It ignores errors, because a stream that fails a Send also fails the next
// Recv, which ends the session.
func (s *session) send(m *jobpb.WorkRequest) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.Send(m)
}

func (s *session) sendHeartbeats(ctx context.Context) {
	for backoff.Sleep(ctx, s.deadAfter/jobclient.HeartbeatsPerTimeout) == nil {
		s.send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Heartbeat{Heartbeat: &jobpb.Heartbeat{}}})
	}
}

// handleCommands carries out the jobtracker's commands until the stream ends.
func (s *session) handleCommands(ctx context.Context, attempts *runner.Runner) error {
	for {
		s.silence.Reset(s.deadAfter)
		m, err := s.stream.Recv()
		if err != nil {
			return err
		}
		switch command := m.GetMessage().(type) {
		case *jobpb.WorkResponse_Launch:
			err = s.launch(ctx, attempts, command.Launch)
		case *jobpb.WorkResponse_Kill:
			attempts.Kill(command.Kill)
		case *jobpb.WorkResponse_Offer:
			attempts.NotifyReducer(command.Offer)
		case *jobpb.WorkResponse_MayCommit:
			attempts.AllowCommit(command.MayCommit)
		case *jobpb.WorkResponse_Forget:
			attempts.Forget(jobid.Job(command.Forget))
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) launch(ctx context.Context, attempts *runner.Runner, spec *jobpb.TaskSpec) error {
	id, err := jobid.ParseAttempt(spec.GetAttemptId())
	if err != nil {
		return err
	}
	if id.Epoch != s.epoch {
		return errcode.Fenced.Errorf("%s is not of epoch %d", id, s.epoch)
	}
	attempts.Launch(ctx, id, spec, func(r *jobpb.TaskReport) {
		report := &jobpb.AttemptReport{AttemptId: spec.GetAttemptId(), Report: r}
		s.send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Report{Report: report}})
	})
	return nil
}

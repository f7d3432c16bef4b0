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

// A session is the stream of one membership.
type session struct {
	epoch     uint64
	deadAfter time.Duration
	silence   *time.Timer

	sending sync.Mutex
	stream  jobpb.TrackerService_WorkClient
}

// send needs no result: a stream that fails it also fails the next Recv.
func (s *session) send(m *jobpb.WorkRequest) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.Send(m)
}

func (s *session) beat(ctx context.Context) {
	for backoff.Sleep(ctx, s.deadAfter/jobclient.BeatsPerDeath) == nil {
		s.send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Heartbeat{Heartbeat: &jobpb.Heartbeat{}}})
	}
}

// obey carries out the jobtracker's orders until the stream ends.
func (s *session) obey(ctx context.Context, attempts *runner.Runner) error {
	for {
		s.silence.Reset(s.deadAfter)
		m, err := s.stream.Recv()
		if err != nil {
			return err
		}
		switch order := m.GetMessage().(type) {
		case *jobpb.WorkResponse_Launch:
			err = s.launch(ctx, attempts, order.Launch)
		case *jobpb.WorkResponse_Kill:
			attempts.Kill(order.Kill)
		case *jobpb.WorkResponse_Offer:
			attempts.Offer(order.Offer)
		case *jobpb.WorkResponse_Forget:
			attempts.Forget(jobid.Job(order.Forget))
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
		s.send(&jobpb.WorkRequest{Message: &jobpb.WorkRequest_Report{Report: &jobpb.AttemptReport{AttemptId: spec.GetAttemptId(), Report: r}}})
	})
	return nil
}

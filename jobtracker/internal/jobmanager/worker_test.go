package jobmanager

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/jobtracker/internal/jobstore"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

type noRecords struct{ fspb.JobStoreServiceClient }

func (noRecords) ListRecords(context.Context, *fspb.ListRecordsRequest, ...grpc.CallOption) (*fspb.ListRecordsResponse, error) {
	return &fspb.ListRecordsResponse{}, nil
}

// chatty is the stream of a tasktracker that always has another report to send.
type chatty struct {
	grpc.ServerStream
	ctx      context.Context
	greeted  bool
	commands chan *jobpb.WorkResponse
}

func (c *chatty) Context() context.Context { return c.ctx }

func (c *chatty) Recv() (*jobpb.WorkRequest, error) {
	if !c.greeted {
		c.greeted = true
		return &jobpb.WorkRequest{Message: &jobpb.WorkRequest_Hello{Hello: &jobpb.Hello{Name: "worker", Slots: 1}}}, nil
	}
	report := &jobpb.AttemptReport{AttemptId: "attempt_1_0001_m_000000_0"}
	return &jobpb.WorkRequest{Message: &jobpb.WorkRequest_Report{Report: report}}, c.ctx.Err()
}

func (c *chatty) Send(m *jobpb.WorkResponse) error {
	select {
	case c.commands <- m:
	case <-c.ctx.Done():
	}
	return c.ctx.Err()
}

func TestABusySchedulerStarvesNoHeartbeat(t *testing.T) {
	cfg := Config{DeadAfter: time.Second, DriverGrace: time.Minute, Log: slog.New(slog.DiscardHandler)}
	manager, err := Start(t.Context(), &jobstore.Store{Records: noRecords{}}, cfg)
	if err != nil {
		t.Fatal(err)
	}
	stream := &chatty{ctx: t.Context(), commands: make(chan *jobpb.WorkResponse)}
	var serving sync.WaitGroup
	serving.Go(func() { _ = manager.Work(stream) })
	t.Cleanup(serving.Wait)
	if first := <-stream.commands; first.GetWelcome() == nil {
		t.Fatalf("the first message is %v", first)
	}

	manager.mu.Lock() // block the scheduler for longer than DeadAfter, as a step of a huge job could
	defer manager.mu.Unlock()
	for beat := range 2 * jobclient.HeartbeatsPerTimeout {
		select {
		case <-stream.commands:
		case <-time.After(30 * time.Second):
			t.Fatalf("the heartbeats stopped after %d", beat)
		}
	}
}

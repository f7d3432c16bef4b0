package term

import (
	"context"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/jobtracker/internal/sched"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// outboxSize is how far a tasktracker may fall behind before it is dropped.
	outboxSize = 1 << 14
	// offerSize is the most map outputs in one message.
	offerSize = 4096
)

// A worker is one tasktracker's membership.
type worker struct {
	*jobpb.Hello
	outbox chan *jobpb.WorkResponse
	drop   context.CancelCauseFunc
}

func (w *worker) send(m *jobpb.WorkResponse) {
	select {
	case w.outbox <- m:
	default:
		w.drop(fault.Unavailable.Errorf("it fell %d messages behind", outboxSize))
	}
}

// Work serves a tasktracker until its stream breaks or the term ends.
func (t *Term) Work(stream jobpb.TrackerService_WorkServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, drop := context.WithCancelCause(stream.Context())
	defer drop(nil)
	w := &worker{Hello: first.GetHello(), outbox: make(chan *jobpb.WorkResponse, outboxSize), drop: drop}

	// A frozen peer blocks both directions until this handler returns, so
	// neither may run in it.
	err = t.join(w, func() { drop(t.listen(w, stream)) }, func() { drop(w.talk(ctx, stream)) })
	if err != nil {
		return err
	}
	t.log.Info("tasktracker joined", "node", w.GetName(), "slots", w.GetSlots())
	if err := t.await(context.Background(), ctx.Done()); err != nil {
		return err
	}
	t.log.Warn("tasktracker lost", "node", w.GetName(), "cause", context.Cause(ctx))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leave(w)
	return fault.Unavailable.Errorf("the jobtracker dropped this tasktracker: %v", context.Cause(ctx))
}

func (t *Term) join(w *worker, listen, talk func()) error {
	if w.GetName() == "" || w.GetSlots() < 1 {
		return fault.Invalid.Errorf("a tasktracker must first give its name and slots")
	}
	if w.GetEpoch() != t.store.Epoch {
		return fault.Fenced.Errorf("this jobtracker has epoch %d, not %d", t.store.Epoch, w.GetEpoch())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.workers[w.GetName()]; old != nil {
		if old.GetAddr() != w.GetAddr() {
			return fault.Exists.Errorf("the tasktracker at %s is already named %s; give each its own name", old.GetAddr(), w.GetName())
		}
		old.drop(fault.Unavailable.Errorf("it joined again"))
		t.leave(old)
	}
	t.workers[w.GetName()] = w
	w.send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Welcome{Welcome: &jobpb.Welcome{DeadAfterMs: t.deadAfter.Milliseconds()}}})
	t.stepLocked(sched.WorkerJoined{Location: sched.Location{Node: w.GetName(), Rack: w.GetRack()}, Slots: int(w.GetSlots())})
	t.spawn(listen)
	t.spawn(talk)
	return nil
}

// leave ends w's membership, unless that has been done. t.mu must be held.
func (t *Term) leave(w *worker) {
	if t.workers[w.GetName()] == w {
		t.stepLocked(sched.WorkerLost{Node: w.GetName()})
		delete(t.workers, w.GetName())
	}
}

func (w *worker) talk(ctx context.Context, stream jobpb.TrackerService_WorkServer) error {
	for {
		select {
		case m := <-w.outbox:
			if err := stream.Send(m); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func (t *Term) listen(w *worker, stream jobpb.TrackerService_WorkServer) error {
	silence := time.AfterFunc(t.deadAfter, func() { w.drop(fault.Unavailable.Errorf("it was silent for %s", t.deadAfter)) })
	defer silence.Stop()
	for {
		m, err := stream.Recv()
		if err != nil {
			return err
		}
		silence.Reset(t.deadAfter)
		if m.GetReport() == nil {
			w.send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Heartbeat{Heartbeat: &jobpb.Heartbeat{}}})
			continue
		}
		// The scheduler ignores what a dropped worker still says of its attempts.
		event, err := t.event(m.GetReport())
		if err != nil {
			return err
		}
		t.step(event)
	}
}

func (t *Term) event(r *jobpb.AttemptReport) (sched.Event, error) {
	attempt, err := jobid.ParseAttempt(r.GetAttemptId())
	if err != nil {
		return nil, err
	}
	switch news := r.GetReport().GetNews().(type) {
	case *jobpb.TaskReport_Progress:
		return sched.Progressed{Attempt: attempt, Done: int(news.Progress)}, nil
	case *jobpb.TaskReport_Fetched:
		return sched.Fetched{Attempt: attempt}, nil
	case *jobpb.TaskReport_FetchFailed:
		t.log.Warn("fetch failed", "reducer", attempt, "map", news.FetchFailed)
		attempt, err = jobid.ParseAttempt(news.FetchFailed)
		return sched.FetchFailed{Attempt: attempt}, err
	case *jobpb.TaskReport_Result:
		if why := news.Result.GetFailure(); why != "" {
			t.log.Info("attempt did not succeed", "attempt", attempt, "why", why)
		}
		return sched.AttemptEnded{Attempt: attempt, Result: news.Result}, nil
	default:
		return sched.Tick{}, nil
	}
}

func (t *Term) offer(o sched.Offer) {
	for outputs := range slices.Chunk(o.Outputs, offerSize) {
		offer := &jobpb.Offer{AttemptId: o.Attempt.String()}
		for _, out := range outputs {
			offer.Outputs = append(offer.Outputs, &jobpb.MapOutput{AttemptId: out.Attempt.String(), Addr: t.workers[out.Node].GetAddr()})
		}
		t.workers[o.Node].send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Offer{Offer: offer}})
	}
}

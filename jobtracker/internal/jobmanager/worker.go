package jobmanager

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
	"github.com/tusk/tusk/proto/jobpb"
)

// outboxSize is how far a tasktracker may fall behind before it is dropped.
const outboxSize = 1 << 14

var errLeft = errors.New("it asked to leave")

// A worker is one tasktracker's membership.
type worker struct {
	*jobpb.Hello
	outbox chan *jobpb.WorkResponse
	drop   context.CancelCauseFunc
	// heardMs is when its last message came.
	heardMs atomic.Int64
}

func (w *worker) send(m *jobpb.WorkResponse) {
	select {
	case w.outbox <- m:
	default:
		w.drop(errcode.Unavailable.Errorf("it fell %d messages behind", outboxSize))
	}
}

// Work serves a tasktracker until its stream breaks or the term ends.
func (t *Term) Work(stream jobpb.TrackerService_WorkServer) error {
	var held []*jobpb.Holdings
	first, err := stream.Recv()
	for ; first.GetHoldings() != nil; first, err = stream.Recv() {
		held = append(held, first.GetHoldings())
	}
	if err != nil {
		return err
	}
	ctx, drop := context.WithCancelCause(stream.Context())
	defer drop(nil)
	w := &worker{Hello: first.GetHello(), outbox: make(chan *jobpb.WorkResponse, outboxSize), drop: drop}

	// A frozen peer blocks both directions until this handler returns, so
	// neither may run in it.
	err = t.join(w, held, func() { drop(t.listen(w, stream)) }, func() { drop(w.talk(ctx, stream, t.DeadAfter/jobclient.BeatsPerDeath)) })
	if err != nil {
		return err
	}
	t.Log.Info("tasktracker joined", "node", w.GetName(), "slots", w.GetSlots())
	if err := t.await(context.Background(), ctx.Done()); err != nil {
		return err
	}
	if stream.Context().Err() != nil || errors.Is(context.Cause(ctx), errLeft) {
		t.Log.Info("tasktracker hung up", "node", w.GetName())
	} else {
		t.Log.Warn("tasktracker lost", "node", w.GetName(), "error", context.Cause(ctx))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expel(w)
	return errcode.Unavailable.Errorf("the jobtracker dropped this tasktracker: %v", context.Cause(ctx))
}

func (t *Term) join(w *worker, held []*jobpb.Holdings, listen, talk func()) error {
	if w.GetName() == "" || w.GetSlots() < 1 {
		return errcode.Invalid.Errorf("a tasktracker must first give its name and slots")
	}
	if w.GetEpoch() != t.store.Epoch {
		return errcode.Fenced.Errorf("this jobtracker has epoch %d, not %d", t.store.Epoch, w.GetEpoch())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.workers[w.GetName()]; old != nil {
		if old.GetAddr() != w.GetAddr() {
			return errcode.Exists.Errorf("the tasktracker at %s is already named %s; give each its own name", old.GetAddr(), w.GetName())
		}
		old.drop(errcode.Unavailable.Errorf("it joined again"))
		t.expel(old)
	}
	t.workers[w.GetName()] = w
	w.heardMs.Store(time.Now().UnixMilli())
	w.send(&jobpb.WorkResponse{Message: &jobpb.WorkResponse_Welcome{Welcome: &jobpb.Welcome{DeadAfterMs: t.DeadAfter.Milliseconds()}}})
	t.spawn(listen)
	t.spawn(talk)
	t.stepLocked(t.joined(w, held))
	return nil
}

// joined returns the event of w's joining. t.mu must be held.
func (t *Term) joined(w *worker, held []*jobpb.Holdings) scheduler.WorkerJoined {
	e := scheduler.WorkerJoined{Worker: scheduler.Worker{
		Location:  scheduler.Location{Node: w.GetName(), Rack: w.GetRack()},
		Slots:     int(w.GetSlots()),
		MemoryMiB: int(w.GetMemoryMib()),
		Platform:  w.GetPlatform(),
	}}
	for _, h := range held {
		id := jobid.Job(h.GetJobId())
		e.Jobs = append(e.Jobs, id)
		for _, m := range h.GetMaps() {
			if j := t.jobs[id]; j != nil && !j.concluded && m.GetAttempt() != nil {
				// Unless the scheduler gives another verdict.
				m.Attempt.State, m.Attempt.Reason = jobpb.AttemptState_ATTEMPT_STATE_KILLED, "another attempt finished first"
				e.Outputs = j.recall(e.Outputs, m)
			}
		}
	}
	return e
}

// expel ends w's membership, unless that has been done. t.mu must be held.
func (t *Term) expel(w *worker) {
	if t.workers[w.GetName()] == w {
		t.stepLocked(scheduler.WorkerLost{Node: w.GetName()})
		delete(t.workers, w.GetName())
	}
}

// talk sends the heartbeats too, so that they wait for no step of the scheduler.
func (w *worker) talk(ctx context.Context, stream jobpb.TrackerService_WorkServer, beatEvery time.Duration) error {
	beat := time.NewTicker(beatEvery)
	defer beat.Stop()
	for m := <-w.outbox; ; { // the welcome comes first
		if err := stream.Send(m); err != nil {
			return err
		}
		select {
		case m = <-w.outbox:
		case <-beat.C:
			m = &jobpb.WorkResponse{Message: &jobpb.WorkResponse_Heartbeat{Heartbeat: &jobpb.Heartbeat{}}}
		case <-ctx.Done():
			return nil
		}
	}
}

// listen counts as silence only the time that it spends listening: a report that
// waits for the scheduler holds up the heartbeats behind it.
func (t *Term) listen(w *worker, stream jobpb.TrackerService_WorkServer) error {
	silence := time.AfterFunc(t.DeadAfter, func() { w.drop(errcode.Unavailable.Errorf("it was silent for %s", t.DeadAfter)) })
	for ; ; silence.Reset(t.DeadAfter) {
		m, err := stream.Recv()
		if silence.Stop(); err != nil {
			return err
		}
		w.heardMs.Store(time.Now().UnixMilli())
		switch {
		case m.GetReport() != nil:
			if err := t.hear(m.GetReport()); err != nil {
				return err
			}
		case m.GetLeaving() != nil:
			t.noteLeaving(w)
		}
	}
}

func (t *Term) noteLeaving(w *worker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.workers[w.GetName()] == w {
		t.Log.Info("tasktracker is leaving", "node", w.GetName())
		t.stepLocked(scheduler.WorkerLeaving{Node: w.GetName()})
	}
}

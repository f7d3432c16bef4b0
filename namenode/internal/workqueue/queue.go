// Package workqueue has the plumbing that the leader's background loops share: a queue that runs one
// operation at a time for each block or file and retries failures with exponential backoff, a signal
// that wakes a loop, and a rate-limited log of failures. It keeps nothing beyond one Raft term.
package workqueue

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// After a failure, an ID backs off for minBackoff, and for twice as long after each further
// failure, up to maxBackoff.
const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 30 * time.Second
	// maxBackoffs bounds the number of IDs whose failures are remembered. Beyond that, a failed ID
	// occupies a worker's slot for overflowBackoff and is then forgotten, which bounds both the memory
	// and the rate of retries.
	maxBackoffs     = 100_000
	overflowBackoff = time.Second
)

// A Queue runs at most one operation for each block or file ID at a time, and backs off
// exponentially from an ID whose operation failed. Its owner calls Await in a loop, and starts
// operations for the IDs that need work. Only the owner's goroutine may use a Queue, except that
// any goroutine may raise its signals.
type Queue struct {
	Due      Signal // makes Await return, because there may be new work
	RetryAll Signal // ends every backoff, because the cluster has changed and failed work may now succeed
	limit    int
	workers  sync.WaitGroup
	outcomes chan outcome
	running  map[uint64]bool
	backoffs map[uint64]backoff
	alarm    *time.Timer // wakes Await when a backoff ends, at alarmAt; idle if alarmAt is zero
	alarmAt  time.Time
}

type outcome struct {
	id  uint64
	err error
}

type backoff struct {
	length   time.Duration
	until    time.Time // when the backoff ends; zero once it is over
	overflow bool      // maxBackoffs IDs were already remembered when this one failed
}

// New returns a Queue that runs at most limit operations at once.
func New(limit int) *Queue {
	return &Queue{
		Due: RaisedSignal(), RetryAll: RaisedSignal(), limit: limit, outcomes: make(chan outcome, limit),
		running: map[uint64]bool{}, backoffs: map[uint64]backoff{}, alarm: time.NewTimer(maxBackoff),
	}
}

// Full reports whether no further operation may be started.
func (q *Queue) Full() bool { return len(q.running)+max(0, len(q.backoffs)-maxBackoffs) >= q.limit }

// Busy reports whether id has an operation running or is backing off. If so, Await will return id
// once it is free again.
func (q *Queue) Busy(id uint64) bool { return q.running[id] || !q.backoffs[id].until.IsZero() }

// Start runs work for id in a new goroutine. It must not be called when the queue is Full, or id is
// Busy.
func (q *Queue) Start(id uint64, work func() error) {
	q.running[id] = true
	q.workers.Go(func() { q.outcomes <- outcome{id, work()} })
}

// Forget drops the record of failures for an ID that needs no more work.
func (q *Queue) Forget(id uint64) { delete(q.backoffs, id) }

// Await blocks until a signal is raised, an operation or a backoff ends, or ctx ends. It returns
// the IDs whose operations have ended, and the IDs that are no longer Busy.
func (q *Queue) Await(ctx context.Context) (ended, freed []uint64) {
	select {
	case <-ctx.Done():
	case <-q.Due:
	case <-q.RetryAll:
		freed = slices.Collect(maps.Keys(q.backoffs))
		clear(q.backoffs)
	case <-q.alarm.C:
		q.alarmAt = time.Time{}
		for id, b := range q.backoffs {
			switch {
			case time.Until(b.until) > 0:
				q.wakeBy(b.until)
			case b.overflow:
				delete(q.backoffs, id)
				freed = append(freed, id)
			case !b.until.IsZero():
				q.backoffs[id] = backoff{length: b.length}
				freed = append(freed, id)
			}
		}
	case o := <-q.outcomes:
		delete(q.running, o.id)
		if ended = []uint64{o.id}; o.err == nil {
			return ended, ended
		}
		last, remembered := q.backoffs[o.id]
		b := backoff{length: min(maxBackoff, max(minBackoff, 2*last.length))}
		if !remembered && len(q.backoffs) >= maxBackoffs {
			b = backoff{length: overflowBackoff, overflow: true}
		}
		b.until = time.Now().Add(b.length)
		q.backoffs[o.id] = b
		q.wakeBy(b.until)
	}
	return ended, freed
}

// Wait blocks until every operation that was started has returned.
func (q *Queue) Wait() { q.workers.Wait() }

func (q *Queue) wakeBy(t time.Time) {
	if q.alarmAt.IsZero() || t.Before(q.alarmAt) {
		q.alarmAt = t
		// Set the timer at least minBackoff ahead, so that one wake-up ends the backoffs of many IDs.
		q.alarm.Reset(max(minBackoff, time.Until(t)))
	}
}

package blockmanager

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// A chore that fails rests for twice as long each time, within these limits.
const (
	minRest = 100 * time.Millisecond
	maxRest = 30 * time.Second
	// maxResting bounds the failures remembered. A further failure waits for
	// overflowRest in its worker's place, which bounds both the memory and the rate
	// of retries, and is then forgotten.
	maxResting   = 100_000
	overflowRest = time.Second
)

// chores runs work on blocks or files, at most one piece on each at a time, and
// rests those on which it failed. It belongs to one goroutine, but any may
// raise its signals.
type chores struct {
	due      signal // there may be new work
	rouse    signal // the cluster has changed, so all that failed may now succeed
	limit    int
	workers  sync.WaitGroup
	outcomes chan outcome
	running  map[uint64]bool
	rests    map[uint64]rest
	alarm    *time.Timer // rings at alarmAt, unless that is zero
	alarmAt  time.Time
}

type outcome struct {
	id  uint64
	err error
}

type rest struct {
	length   time.Duration
	until    time.Time // zero once it is over
	overflow bool      // it is past maxResting
}

func newChores(limit int) *chores {
	return &chores{
		due: newSignal(), rouse: newSignal(), limit: limit, outcomes: make(chan outcome, limit),
		running: map[uint64]bool{}, rests: map[uint64]rest{}, alarm: time.NewTimer(maxRest),
	}
}

func (c *chores) full() bool { return len(c.running)+max(0, len(c.rests)-maxResting) >= c.limit }

// held reports whether id is being worked on or is resting. If so, await will
// return it in due course.
func (c *chores) held(id uint64) bool { return c.running[id] || !c.rests[id].until.IsZero() }

// start must not be called when the chores are full, or id is held.
func (c *chores) start(id uint64, work func() error) {
	c.running[id] = true
	c.workers.Go(func() { c.outcomes <- outcome{id, work()} })
}

// forget drops the record of failures on id, which needs no more work.
func (c *chores) forget(id uint64) { delete(c.rests, id) }

// await waits for a signal, or until some work or rest has ended. It returns the IDs
// whose work has ended, and those that are no longer held.
func (c *chores) await(ctx context.Context) (ended, freed []uint64) {
	select {
	case <-ctx.Done():
	case <-c.due:
	case <-c.rouse:
		freed = slices.Collect(maps.Keys(c.rests))
		clear(c.rests)
	case <-c.alarm.C:
		c.alarmAt = time.Time{}
		for id, r := range c.rests {
			switch {
			case time.Until(r.until) > 0:
				c.wakeBy(r.until)
			case r.overflow:
				delete(c.rests, id)
				freed = append(freed, id)
			case !r.until.IsZero():
				c.rests[id] = rest{length: r.length}
				freed = append(freed, id)
			}
		}
	case o := <-c.outcomes:
		delete(c.running, o.id)
		if ended = []uint64{o.id}; o.err == nil {
			return ended, ended
		}
		last, remembered := c.rests[o.id]
		r := rest{length: min(maxRest, max(minRest, 2*last.length))}
		if !remembered && len(c.rests) >= maxResting {
			r = rest{length: overflowRest, overflow: true}
		}
		r.until = time.Now().Add(r.length)
		c.rests[o.id] = r
		c.wakeBy(r.until)
	}
	return ended, freed
}

func (c *chores) wakeBy(t time.Time) {
	if c.alarmAt.IsZero() || t.Before(c.alarmAt) {
		c.alarmAt = t
		c.alarm.Reset(max(minRest, time.Until(t))) // so that many rests end at one ring
	}
}

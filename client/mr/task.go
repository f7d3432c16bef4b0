package mr

import (
	"context"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/counters"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/task"
)

// A Task is the attempt that a mapper or reducer runs in. Split is for the
// goroutine that ranges over the records; the other methods are for any.
type Task struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	attempt *task.Attempt
	config  map[string]string
	records int64 // read by a map
	parts   map[string]finisher

	failed   atomic.Bool // err is set
	mu       sync.Mutex
	err      error
	counters map[counters.Name]*Counter
}

func newTask(ctx context.Context, a *task.Attempt) *Task {
	ctx, cancel := context.WithCancelCause(ctx)
	return &Task{ctx: ctx, cancel: cancel, attempt: a, config: a.Config(), parts: map[string]finisher{}, counters: map[counters.Name]*Counter{}}
}

// Context returns a context that ends with the attempt, or as soon as that has failed.
func (t *Task) Context() context.Context { return t.ctx }

// Config returns the job's value for key, or "". Hadoop's keys that describe the
// task are set too, such as mapreduce.task.partition and mapreduce.task.attempt.id.
func (t *Task) Config(key string) string { return t.config[jobconf.Modern(key)] }

// AllConfig returns every key that Config has a value for, in a new map.
func (t *Task) AllConfig() map[string]string { return maps.Clone(t.config) }

// File returns the local path of one of the job's files or unpacked archives.
// They are shared, and must not be changed. On a cluster the name alone will do,
// since they lie in the working directory.
func (t *Task) File(name string) string { return filepath.Join(t.attempt.Dir, name) }

// SetStatus says, in up to 256 bytes, what the task is doing.
func (t *Task) SetStatus(text string) { t.attempt.SetStatus(text) }

// Progress shows that the task is not hung, during long work on one record.
// Reading or emitting a record, adding to a counter and SetStatus all do so too.
func (t *Task) Progress() { t.attempt.Beat() }

// A Split is a range of a file.
type Split struct {
	Path           string
	Offset, Length int64
}

// Split returns where a map's current record is from. That changes only if its
// input is combined. For a reducer it is zero.
func (t *Task) Split() Split {
	s := t.attempt.Input.Range
	return Split{Path: s.GetPath(), Offset: s.GetOffset(), Length: s.GetLength()}
}

// A Counter is a number that is summed over a job's successful attempts.
type Counter struct {
	value atomic.Int64
	meter *task.Meter
}

// Add adds n to the counter.
func (c *Counter) Add(n int64) {
	c.value.Add(n)
	c.meter.Beat()
}

// Counter returns the named counter. A job may have 120, Tusk's own included,
// with groups and names of up to 128 bytes.
func (t *Task) Counter(group, name string) *Counter {
	key := counters.Name{Group: group, Name: name}
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.counters[key]; c != nil {
		return c
	}
	c := &Counter{meter: &t.attempt.Meter}
	if err := key.Check(); err != nil {
		t.failLocked(err)
	} else if len(t.counters) < counters.Max {
		t.counters[key] = c
	} else {
		t.failLocked(errcode.Limit.Errorf("counter %.40q takes the job past the limit of %d counters", name, counters.Max))
	}
	return c
}

// fail ends the task's input early, unless err is nil. The first error is kept:
// the job's code sees none from reading or emitting, and its own may just follow.
func (t *Task) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failLocked(err)
}

func (t *Task) failLocked(err error) {
	if err != nil && t.err == nil {
		t.err = err
		t.failed.Store(true)
		t.cancel(err)
	}
}

// cause returns why the task has failed, if it has, given what its code returned.
func (t *Task) cause(returned error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failLocked(returned)
	return t.err
}

// finish ends the task, given what its code returned.
func (t *Task) finish(returned error) error {
	t.fail(returned)
	for _, p := range t.parts {
		p.finish()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, c := range t.counters {
		t.attempt.Count(name, c.value.Load())
	}
	return t.err
}

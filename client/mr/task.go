package mr

import (
	"cmp"
	"context"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/engine/task"
)

// A Task is the attempt that a mapper or reducer runs in. It is for one
// goroutine at a time.
type Task struct {
	ctx      context.Context
	attempt  *task.Attempt
	counters map[counter.Name]*Counter
	// err is a failure to read or emit, which the job's code does not see.
	err error
}

// Context returns a context that ends with the attempt.
func (t *Task) Context() context.Context { return t.ctx }

// AttemptID returns a name such as attempt_17982277113_0001_m_000004_3000.
func (t *Task) AttemptID() string { return t.attempt.ID.String() }

// Config returns the value that the job was submitted with for key, or "".
func (t *Task) Config(key string) string { return t.attempt.Spec.GetJob().GetConfig()[key] }

// A Split is the part of a file that one map is given.
type Split struct {
	Path           string
	Offset, Length int64
}

// Split returns a map's input. For a reducer it is zero.
func (t *Task) Split() Split {
	s := t.attempt.Spec.GetSplit()
	return Split{Path: s.GetPath(), Offset: s.GetOffset(), Length: s.GetLength()}
}

// A Counter is a number that is summed over a job's successful attempts.
type Counter struct{ value int64 }

// Add adds n to the counter.
func (c *Counter) Add(n int64) { c.value += n }

// Counter returns the named counter. A job may have 120, Tusk's own included,
// with groups and names of up to 128 bytes.
func (t *Task) Counter(group, name string) *Counter {
	key := counter.Name{Group: group, Name: name}
	if t.counters == nil {
		t.counters = map[counter.Name]*Counter{}
	}
	if t.counters[key] == nil {
		t.counters[key] = &Counter{}
	}
	return t.counters[key]
}

func (t *Task) gatherCounters() {
	for name, c := range t.counters {
		t.attempt.Counters[name] += c.value
	}
}

// cause returns why a stage failed, given what the job's code returned. An
// error behind its back comes first, since the code then saw its input end.
func (t *Task) cause(returned error) error { return cmp.Or(t.err, returned) }

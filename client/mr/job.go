package mr

import (
	"context"
	"fmt"

	"github.com/tusk/tusk/internal/engine/task"
	"github.com/tusk/tusk/internal/jobid"
)

// Stages are the parts of a job whose mapper emits keys K and values V.
type Stages[K, V any] struct {
	// Map is made by the function of that name.
	Map Mapper[K, V]

	// Key and Value carry what the mapper emits to the reducers. A job that is
	// run with no reducers writes it as Text instead.
	Key   Codec[K]
	Value Codec[V]

	// Combine, if set, returns one value that stands for two of the same key.
	// It is applied any number of times, in any order, so it must be
	// associative and commutative. It makes a job that adds things up several
	// times faster.
	Combine func(a, b V) V

	// Partition, if set, returns the reducer for a key, from 0 to reducers-1.
	// The default goes by the key's hash.
	Partition func(key K, reducers int) int

	// Reduce is made by the function of that name. The default writes every
	// record as Text.
	Reduce Reducer[K, V]
}

// A Job is code that can be run on a cluster.
type Job struct {
	name, summary string
	runMap        func(*Task) error
	runReduce     func(*Task) error
}

// Define makes a job. The name is how a task finds the code, and the summary
// is one line for people. It panics if Map, Key or Value is missing.
func Define[K, V any](name, summary string, s Stages[K, V]) *Job {
	if s.Map.run == nil || s.Key.Append == nil || s.Key.Decode == nil || s.Value.Append == nil || s.Value.Decode == nil {
		panic("mr: job " + name + " needs a Map, and Key and Value codecs with Append and Decode")
	}
	if s.Reduce.run == nil {
		s.Reduce = Reduce(identity[K, V], Text(s.Key, s.Value))
	}
	return &Job{name: name, summary: summary, runMap: s.runMap, runReduce: s.runReduce}
}

// Name returns the job's name.
func (j *Job) Name() string { return j.name }

// Summary returns a line that says what the job does.
func (j *Job) Summary() string { return j.summary }

// RunIfTask returns at once unless a tasktracker started this process. Then it
// runs the attempt, which must belong to one of jobs, and exits.
func RunIfTask(jobs ...*Job) {
	task.RunIfTask(func(ctx context.Context, a *task.Attempt) error {
		for _, job := range jobs {
			if job.name == a.Spec.GetJob().GetName() {
				return job.run(&Task{ctx: ctx, attempt: a})
			}
		}
		return fmt.Errorf("the tasktracker's binary has no job named %q", a.Spec.GetJob().GetName())
	})
}

func (j *Job) run(t *Task) error {
	defer t.gatherCounters()
	if t.attempt.ID.Kind == jobid.Map {
		return j.runMap(t)
	}
	return j.runReduce(t)
}

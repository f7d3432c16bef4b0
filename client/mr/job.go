package mr

import (
	"context"
	"fmt"
	"iter"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/task"
	"github.com/tusk/tusk/proto/jobpb"
)

// Stages are the parts of a job whose mapper emits keys K and values V. Map is
// needed, and with it Key and Value, or else Output.
type Stages[K, V any] struct {
	// Map is made by the function of that name, or by PerInput.
	Map Mapper[K, V]

	// Key and Value carry what the mapper emits to the reducers. A job without
	// them is map-only.
	Key   Codec[K]
	Value Codec[V]

	// Combine, if set, returns one value that stands for two of the same key.
	// It is applied any number of times, in any order, so it must be
	// associative and commutative. It makes a job that adds things up several
	// times faster.
	Combine func(a, b V) V
	// CombineGroups, if set, is a reducer that runs over each buffer of a map's
	// output. It can do what Combine cannot, but costs a sort.
	CombineGroups func(t *Task, groups iter.Seq[*Group[K, V]], emit func(K, V)) error

	// Partition, if set, returns the reducer for a key, from 0 to reducers-1.
	// The default goes by the key's hash.
	Partition func(key K, reducers int) int
	// Compare, if set, orders keys in place of their encodings. Keys that it finds
	// equal form a group. SecondarySort, Descending and SortedBy are faster.
	Compare func(a, b K) int
	// SameGroup, if set, reports whether a key belongs to the group that began
	// with first, just before it.
	SameGroup func(first, key K) bool

	// Reduce is made by the function of that name. The default passes every
	// record to Output.
	Reduce Reducer[K, V]
	// Output writes what the mapper emits if there is no Reduce, or the job is run
	// with no reducers. The default is Text.
	Output Output[K, V]

	// Config holds defaults for Options.Config.
	Config map[string]string
	// Setup, if set, runs first in every task. It may change that task's stages,
	// but not how the input is split, to suit the job's configuration or files.
	Setup func(t *Task, s *Stages[K, V]) error
}

// A Job is code that can be run on a cluster.
type Job struct {
	name, summary string
	config        map[string]string
	layouts       []*jobpb.Layout
	mapOnly       bool
	run           func(*Task) error
}

// Define makes a job. The name is how a task finds the code, and the summary
// is one line for people. It panics if a stage that is needed is missing.
func Define[K, V any](name, summary string, s Stages[K, V]) *Job {
	shuffles := s.Key.usable() && s.Value.usable()
	if len(s.Map.sources) == 0 || !shuffles && (s.Output.open == nil || s.Reduce.run != nil) {
		panic("mr: job " + name + " needs a Map, and Key and Value codecs with Append and Decode, or an Output and no Reduce")
	}
	j := &Job{name: name, summary: summary, config: s.Config, mapOnly: !shuffles, run: s.run}
	for _, source := range s.Map.sources {
		j.layouts = append(j.layouts, source.layout)
	}
	return j
}

// run takes the stages by value, so that Setup changes only one task's.
func (s Stages[K, V]) run(t *Task) error {
	if s.Setup != nil {
		if err := s.Setup(t, &s); err != nil {
			return err
		}
	}
	if s.Output.open == nil {
		s.Output = Text(s.Key, s.Value)
	}
	if s.Reduce.run == nil {
		s.Reduce = Reduce(identity[K, V], s.Output)
	}
	if t.attempt.ID.Kind == jobid.Map {
		return s.runMap(t)
	}
	return s.runReduce(t)
}

// comparer returns the order of encoded keys, or nil for that of their bytes.
func (s *Stages[K, V]) comparer() func(a, b []byte) int {
	if s.Compare == nil {
		return nil
	}
	return func(a, b []byte) int { return s.Compare(s.Key.Decode(a), s.Key.Decode(b)) }
}

// Name returns the job's name.
func (j *Job) Name() string { return j.name }

// RunIfTask returns at once unless a tasktracker started this process. Then it
// runs the attempt, which must belong to one of jobs, and exits. Main calls it; a
// program that does not use Main must call it first itself.
func RunIfTask(jobs ...*Job) {
	task.RunIfTask(func(ctx context.Context, a *task.Attempt) error {
		for _, job := range jobs {
			if job.name == a.Spec.GetJob().GetName() {
				return job.attempt(ctx, a)
			}
		}
		return fmt.Errorf("the task binary has no job named %q; list it in Program.Jobs, or pass it to RunIfTask", a.Spec.GetJob().GetName())
	})
}

func (j *Job) attempt(ctx context.Context, a *task.Attempt) error {
	t := newTask(ctx, a)
	return t.finish(j.run(t))
}

package mr

import (
	"iter"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/engine/sorted"
)

// A Reducer is the last stage of a job. It takes keys K and values V.
type Reducer[K, V any] struct {
	run func(t *Task, groups iter.Seq[*Group[K, V]]) error
}

// Reduce returns a Reducer that calls f once for each partition, with its
// groups in order of key, and writes what f emits with out.
func Reduce[K, V, OutK, OutV any](f func(t *Task, groups iter.Seq[*Group[K, V]], emit func(OutK, OutV)) error, out Output[OutK, OutV]) Reducer[K, V] {
	return Reducer[K, V]{run: func(t *Task, groups iter.Seq[*Group[K, V]]) error {
		return out.writePart(t, counter.ReduceOutputRecords, func(emit func(OutK, OutV)) error {
			return f(t, groups, emit)
		})
	}}
}

// A Group is one key with all its values. It is valid until the next group.
type Group[K, V any] struct {
	Key K

	src    *sorted.Groups
	decode func([]byte) V
}

// Values yields the values that have not been yielded yet. They stream from
// disk, so there may be more of them than fit in memory.
func (g *Group[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for {
			value, ok := g.src.NextValue()
			if !ok || !yield(g.decode(value)) {
				return
			}
		}
	}
}

func identity[K, V any](_ *Task, groups iter.Seq[*Group[K, V]], emit func(K, V)) error {
	for g := range groups {
		for v := range g.Values() {
			emit(g.Key, v)
		}
	}
	return nil
}

func (s *Stages[K, V]) runReduce(t *Task) error {
	return t.attempt.Shuffle(t.ctx, func(src *sorted.Groups) error {
		return s.Reduce.run(t, s.groups(t, src))
	})
}

func (s *Stages[K, V]) groups(t *Task, src *sorted.Groups) iter.Seq[*Group[K, V]] {
	g := &Group[K, V]{src: src, decode: s.Value.Decode}
	return func(yield func(*Group[K, V]) bool) {
		for key, ok := src.NextKey(); ok && t.err == nil; key, ok = src.NextKey() {
			if g.Key = s.Key.Decode(key); !yield(g) {
				return
			}
		}
	}
}

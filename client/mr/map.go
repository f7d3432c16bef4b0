package mr

import (
	"cmp"
	"io"
	"iter"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/engine/mapout"
)

// A Mapper is the first stage of a job. It emits keys K and values V.
type Mapper[K, V any] struct {
	run func(t *Task, emit func(K, V)) error
}

// Map returns a Mapper that calls f once for each split, with the records that
// in finds there. They can be ranged over once.
func Map[InK, InV, K, V any](in Input[InK, InV], f func(t *Task, records iter.Seq2[InK, InV], emit func(K, V)) error) Mapper[K, V] {
	return Mapper[K, V]{run: func(t *Task, emit func(K, V)) error {
		return t.attempt.ReadSplit(t.ctx, func(src io.Reader) error {
			var count int64
			ranged := false
			err := f(t, func(yield func(InK, InV) bool) {
				if ranged {
					panic("mr: a mapper ranged over its records twice")
				}
				ranged = true
				err := in.read(t, src, func(k InK, v InV) bool {
					count++
					return yield(k, v) && t.err == nil
				})
				t.err = cmp.Or(t.err, err)
			}, emit)
			t.attempt.Counters[counter.MapInputRecords] += count
			return t.cause(err)
		})
	}}
}

func (s *Stages[K, V]) runMap(t *Task) error {
	reducers := t.attempt.Settings.Reducers
	if reducers == 0 {
		return Text(s.Key, s.Value).writePart(t, counter.MapOutputRecords, func(emit func(K, V)) error {
			return s.Map.run(t, emit)
		})
	}
	return t.attempt.Collect(s.partitioner(reducers), s.combiner(), func(c *mapout.Collector) error {
		e := s.emitter(t, c)
		err := s.Map.run(t, e.emit)
		t.attempt.Counters[counter.MapOutputRecords] += e.records
		t.attempt.Counters[counter.MapOutputBytes] += e.bytes
		return err
	})
}

func (s *Stages[K, V]) partitioner(reducers int) func(key []byte) int {
	if s.Partition != nil {
		return func(key []byte) int { return s.Partition(s.Key.Decode(key), reducers) }
	}
	return func(key []byte) int { return s.Key.partition(key, reducers) }
}

func (s *Stages[K, V]) combiner() func(dst, a, b []byte) []byte {
	if s.Combine == nil {
		return nil
	}
	encode, decode, combine := s.Value.Append, s.Value.Decode, s.Combine
	return func(dst, a, b []byte) []byte { return encode(dst, combine(decode(a), decode(b))) }
}

// An emitter encodes what a mapper emits for the engine.
type emitter[K, V any] struct {
	task             *Task
	out              *mapout.Collector
	key              Codec[K]
	value            Codec[V]
	keyBuf, valueBuf []byte
	records, bytes   int64
}

func (s *Stages[K, V]) emitter(t *Task, out *mapout.Collector) *emitter[K, V] {
	const room = 64 // the engine copies faster from a slice with capacity to spare
	return &emitter[K, V]{task: t, out: out, key: s.Key, value: s.Value, keyBuf: make([]byte, 0, room), valueBuf: make([]byte, 0, room)}
}

func (e *emitter[K, V]) emit(k K, v V) {
	var key []byte
	if e.key.view != nil {
		key = e.key.view(k)
	} else {
		e.keyBuf = e.key.Append(e.keyBuf[:0], k)
		key = e.keyBuf
	}
	e.valueBuf = e.value.Append(e.valueBuf[:0], v)
	e.records++
	e.bytes += int64(e.key.hadoopSize(key) + e.value.hadoopSize(e.valueBuf))
	if err := e.out.Add(key, e.valueBuf); err != nil {
		e.task.err = err
	}
}

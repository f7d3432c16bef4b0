package mr

import "github.com/tusk/tusk/internal/mapred/collector"

// A sink copies encoded records.
type sink interface{ Add(key, value []byte) error }

// An emitter makes the functions that carry records to the engine, and counts those.
type emitter[K, V any] struct {
	task           *Task
	key            encoder[K]
	value          encoder[V]
	records, bytes int64
}

func (s *Stages[K, V]) emitter(t *Task) *emitter[K, V] {
	return &emitter[K, V]{task: t, key: newEncoder(s.Key), value: newEncoder(s.Value)}
}

// encoding returns an emit function that suits any codecs.
func (e *emitter[K, V]) encoding(out sink) func(K, V) {
	return func(k K, v V) {
		key, value := e.key.encode(k), e.value.encode(v)
		e.records++
		e.bytes += int64(e.key.hadoopSize(key) + e.value.hadoopSize(value))
		e.task.attempt.Beat()
		if err := out.Add(key, value); err != nil {
			e.task.fail(err)
		}
	}
}

// adding returns an emit function for values of a fixed size, which are combined
// without being encoded. It is the hot path of most jobs that count.
func (e *emitter[K, V]) adding(out *collector.Totals[V]) func(K, V) {
	var zero V
	valueSize := e.value.hadoopSize(e.value.encode(zero))
	return func(k K, v V) {
		key := e.key.encode(k)
		e.records++
		if e.key.measure == nil {
			e.bytes += int64(e.key.plainSize(key) + valueSize)
		} else {
			e.bytes += int64(e.key.measure(key) + valueSize)
		}
		e.task.attempt.Beat()
		if err := out.Add(key, v); err != nil {
			e.task.fail(err)
		}
	}
}

// An encoder is a codec with a buffer.
type encoder[T any] struct {
	Codec[T]
	// encode returns an encoding that is valid until the next.
	encode func(T) []byte
}

func newEncoder[T any](c Codec[T]) encoder[T] {
	if c.view != nil {
		return encoder[T]{c, c.view}
	}
	buf := make([]byte, 0, 64) // the engine copies faster from a slice with capacity to spare
	return encoder[T]{c, func(v T) []byte {
		buf = c.Append(buf[:0], v)
		return buf
	}}
}

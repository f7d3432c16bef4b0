package mr

import (
	"bufio"
	"fmt"
	"io"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/engine/lines"
)

// An Input is a way to cut a split of a file into records.
type Input[K, V any] struct {
	// read yields the records of the task's split. src starts where it does.
	read func(t *Task, src io.Reader, yield func(K, V) bool) error
}

// Lines yields each line, without its LF, CR or CRLF, keyed by its offset in
// the file. A UTF-8 byte-order mark is dropped. A line of over 64 MiB fails
// the task. The bytes after a line are those of the next: do not append to it.
var Lines = Input[int64, []byte]{read: func(t *Task, src io.Reader, yield func(int64, []byte) bool) error {
	split := t.Split()
	r := lines.NewReader(src, split.Offset, split.Offset+split.Length)
	for r.Next() {
		if !yield(r.Offset(), r.Line()) {
			break
		}
	}
	t.attempt.Counters[counter.BytesRead] += r.Bytes()
	if err := r.Err(); err != nil {
		return fmt.Errorf("%s: %w", split.Path, err)
	}
	return nil
}}

// An Output is a way to write records to a part file.
type Output[K, V any] struct {
	open func(t *Task, w *bufio.Writer) (write func(K, V) error)
}

// Text writes a line a record: the key, a tab and the value. The key
// mapreduce.output.textoutputformat.separator replaces the tab.
func Text[K, V any](key Codec[K], value Codec[V]) Output[K, V] {
	return Output[K, V]{open: func(t *Task, w *bufio.Writer) func(K, V) error {
		separator := t.attempt.Settings.Separator
		var line []byte
		return func(k K, v V) error {
			line = append(key.Format(line[:0], k), separator...)
			line = append(value.Format(line, v), '\n')
			_, err := w.Write(line)
			return err
		}
	}}
}

// writePart writes what produce emits to the task's part file, and counts it.
func (o Output[K, V]) writePart(t *Task, records counter.Name, produce func(emit func(K, V)) error) error {
	return t.attempt.WritePart(t.ctx, func(w *bufio.Writer) error {
		write, count := o.open(t, w), int64(0)
		err := produce(func(k K, v V) {
			if count++; t.err == nil {
				t.err = write(k, v)
			}
		})
		t.attempt.Counters[records] += count
		return t.cause(err)
	})
}

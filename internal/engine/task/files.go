package task

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync/atomic"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/fault"
)

// ReadSplit calls read with a map's input file, from the start of the split to
// the length that the file had at submission.
func (a *Attempt) ReadSplit(ctx context.Context, read func(io.Reader) error) error {
	split := a.Spec.GetSplit()
	f, err := a.files.OpenID(ctx, split.GetPath(), split.GetFileId())
	if errors.Is(err, fs.ErrNotExist) {
		return fault.NotFound.Errorf("input %s was replaced or deleted after the job was submitted", split.GetPath())
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if f.Info().Size() < split.GetFileLength() {
		return fault.Invalid.Errorf("input %s was truncated after the job was submitted", split.GetPath())
	}
	if _, err := f.Seek(split.GetOffset(), io.SeekStart); err != nil {
		return err
	}
	in := &meter{src: io.LimitReader(f, split.GetFileLength()-split.GetOffset())}
	a.measure(func() float64 { return float64(in.bytes.Load()) / float64(max(split.GetLength(), 1)) })
	err = read(in)
	a.Counters[counter.FSBytesRead] += in.bytes.Load()
	return err
}

type meter struct {
	src   io.Reader
	bytes atomic.Int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.src.Read(p)
	m.bytes.Add(int64(n))
	return n, err
}

// WritePart makes the task's part file of what write writes. The file joins
// the job's output only if the attempt succeeds and is committed.
func (a *Attempt) WritePart(ctx context.Context, write func(*bufio.Writer) error) error {
	dir := a.Spec.GetOutputDir()
	if err := a.files.Mkdir(ctx, dir, 0o755); err != nil {
		return err
	}
	name := fmt.Sprintf("part-%c-%05d", a.ID.Kind, a.ID.Index)
	f, err := a.files.Create(ctx, path.Join(dir, name), client.CreateOptions{Replication: a.Settings.Replication, BlockSize: a.Settings.BlockSize})
	if err != nil {
		return err
	}
	defer f.Abort()
	out := &tally{dst: f}
	w := bufio.NewWriterSize(out, 256<<10)
	if err := write(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	a.Counters[counter.BytesWritten] += out.bytes
	a.Counters[counter.FSBytesWritten] += out.bytes
	return f.Close()
}

type tally struct {
	dst   io.Writer
	bytes int64
}

func (t *tally) Write(p []byte) (int, error) {
	n, err := t.dst.Write(p)
	t.bytes += int64(n)
	return n, err
}

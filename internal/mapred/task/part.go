package task

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/format/compression"
	"github.com/tusk/tusk/internal/mapred/counters"
	"github.com/tusk/tusk/internal/mapred/jobfs"
)

// A Part is one output file of an attempt, such as part-r-00000. It becomes part of the job's output if the attempt
// succeeds and is committed. A Part is not buffered, and must be closed or aborted.
type Part struct {
	io.Writer
	attempt *Attempt
	file    countingWriter
	encoder compression.Encoder
}

// CreatePart creates an output file named like Hadoop's: the base name, such as "part", then the task's kind and
// index, then suffix. The file is compressed if codec is not nil.
func (a *Attempt) CreatePart(ctx context.Context, name, suffix string, codec *compression.Codec) (*Part, error) {
	if name != a.Settings.BaseName || !a.Settings.OldNames {
		name = fmt.Sprintf("%s-%c", name, a.ID.Kind)
	}
	if name = fmt.Sprintf("%s-%05d%s", name, a.ID.Index, suffix); codec != nil {
		name += codec.Suffix
	}
	opts := client.CreateOptions{Replication: a.Settings.Replication, BlockSize: a.Settings.BlockSize}
	f, err := a.files.Create(ctx, path.Join(a.Spec.GetOutputDir(), name), opts)
	if err != nil {
		return nil, err
	}
	p := &Part{attempt: a, file: countingWriter{Writer: f}}
	if p.Writer = &p.file; codec != nil {
		p.encoder = codec.NewEncoder()
		p.encoder.Reset(&p.file)
		p.Writer = p.encoder
	}
	return p, nil
}

// Close completes the file.
func (p *Part) Close() error {
	if p.encoder != nil {
		if err := p.encoder.Close(); err != nil {
			return err
		}
	}
	p.attempt.Count(counters.BytesWritten, p.file.bytes)
	p.attempt.Count(counters.FSBytesWritten, p.file.bytes)
	return p.file.Close()
}

// Abort abandons the file. It does nothing after Close.
func (p *Part) Abort() { p.file.Abort() }

type countingWriter struct {
	jobfs.Writer
	bytes int64
}

func (t *countingWriter) Write(p []byte) (int, error) {
	n, err := t.Writer.Write(p)
	t.bytes += int64(n)
	return n, err
}

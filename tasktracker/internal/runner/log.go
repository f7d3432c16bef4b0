package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// segmentSize is the size of each file of an attempt's log. Only the last two files are kept.
	segmentSize = 1 << 20
	// tailSize is how much of the end of a log is sent to the jobtracker with the attempt's result.
	tailSize = 64 << 10
	// readTries bounds the retries of ReadLog. A task that prints very fast can rotate a segment away between the
	// reader's listing it and opening it.
	readTries = 100
)

var errRotated = errcode.Unavailable.Errorf("the log is being written faster than it can be read")

func segmentPath(dir string, n int64) string { return filepath.Join(dir, fmt.Sprint("log.", n)) }

// A taskLog is an attempt's standard output and error. It writes rotating segment files, and also keeps the tail in
// memory. Write never fails, so a full disk does not stall the task, and the tail is still reported.
type taskLog struct {
	dir  string
	file *os.File // nil until there is something to write
	size int64
	last []byte
}

func (l *taskLog) Write(p []byte) (int, error) {
	if l.last = append(l.last, p...); len(l.last) > 2*tailSize {
		l.last = append(l.last[:0], l.last[len(l.last)-tailSize:]...)
	}
	for rest := p; len(rest) > 0; {
		if l.size%segmentSize == 0 {
			l.close()
			l.file, _ = os.Create(segmentPath(l.dir, l.size/segmentSize))
			_ = os.Remove(segmentPath(l.dir, l.size/segmentSize-2))
		}
		n := min(int64(len(rest)), segmentSize-l.size%segmentSize)
		_, _ = l.file.WriteAt(rest[:n], l.size%segmentSize) // if Create failed, the nil file returns an error
		rest, l.size = rest[n:], l.size+n
	}
	return len(p), nil
}

func (l *taskLog) close() { _ = l.file.Close() }

func (l *taskLog) tail() *jobpb.LogChunk {
	data := l.last[max(len(l.last)-tailSize, 0):]
	return &jobpb.LogChunk{Offset: l.size - int64(len(data)), Data: data}
}

// ReadLog returns part of an attempt's log, starting at offset or, if that part has been rotated away, at the
// oldest byte that is kept. It is safe for concurrent use.
func (h Host) ReadLog(id jobid.Attempt, offset int64) (chunk *jobpb.LogChunk, err error) {
	for range readTries {
		if chunk, err = h.readSegment(id, max(offset, 0)); !errors.Is(err, errRotated) {
			break
		}
	}
	return chunk, err
}

func (h Host) readSegment(id jobid.Attempt, offset int64) (*jobpb.LogChunk, error) {
	dir := h.attemptDir(id)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, errcode.NotFound.Errorf("%s has no files on %s", id, h.Node)
	}
	var kept []int64
	for _, entry := range entries {
		var n int64
		if _, err := fmt.Sscanf(entry.Name(), "log.%d", &n); err == nil && n >= offset/segmentSize {
			kept = append(kept, n)
		}
	}
	if kept == nil {
		return &jobpb.LogChunk{Offset: offset}, nil
	}
	for _, n := range slices.Sorted(slices.Values(kept)) {
		f, err := os.Open(segmentPath(dir, n))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		offset = max(offset, n*segmentSize)
		data, err := io.ReadAll(io.NewSectionReader(f, offset%segmentSize, segmentSize))
		return &jobpb.LogChunk{Offset: offset, Data: data}, errors.Join(err, f.Close())
	}
	return nil, errRotated
}

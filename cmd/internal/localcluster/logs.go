package localcluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

const (
	// LogFlag is the flag that tells a daemon the path of its log file, so that the daemon can
	// rotate it.
	LogFlag = "local-log"
	// maxLogSize is the size at which a log is rotated. Only one previous log is kept.
	maxLogSize  = 8 << 20
	previousLog = ".1"
	followEvery = 100 * time.Millisecond
)

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// RotateLog rotates the log at path whenever it reaches maxLogSize, until ctx ends. The log is this
// process's standard output and error. RotateLog points those file descriptors at the new file, so
// that the runtime's report of a crash also lands in the current log.
func RotateLog(ctx context.Context, path string) {
	for backoff.Sleep(ctx, time.Second) == nil {
		_ = rotate(path, maxLogSize, os.Stdout, os.Stderr) // there is no other log in which to report a failure
	}
}

func rotate(path string, limit int64, streams ...*os.File) error {
	info, err := os.Stat(path)
	if err == nil && info.Size() < limit {
		return nil
	}
	if err := os.Rename(path, path+previousLog); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fresh, err := openLog(path)
	if err != nil {
		return err
	}
	for _, stream := range streams {
		err = errors.Join(err, unix.Dup2(int(fresh.Fd()), int(stream.Fd())))
	}
	return errors.Join(err, fresh.Close())
}

// LogOptions say how much of a log to show.
type LogOptions struct {
	// Tail is the number of lines to show, from the end. Zero shows all.
	Tail int
	// Follow goes on showing new lines until the context ends.
	Follow bool
}

// Logs writes the logs of the daemons whose name, role or ID (such as "datanode-worker1") is which.
// The logs of several daemons are merged by time, and each line then starts with its daemon's ID.
func (c *Cluster) Logs(ctx context.Context, w io.Writer, which string, o LogOptions) error {
	nodes, err := c.named(which)
	if err != nil {
		return err
	}
	tails := make([]logTail, len(nodes))
	for i, n := range nodes {
		if tails[i].path = c.Home.LogFile(n); len(nodes) > 1 {
			tails[i].label = n.ID() + " "
		}
	}
	out := bufio.NewWriter(w)
	for {
		var lines []logLine
		for i := range tails {
			if lines, err = tails[i].appendNewLines(lines); err != nil {
				return err
			}
		}
		if len(tails) > 1 {
			slices.SortStableFunc(lines, func(a, b logLine) int { return a.at.Compare(b.at) })
		}
		if o.Tail > 0 {
			lines, o.Tail = lines[max(0, len(lines)-o.Tail):], 0
		}
		for _, line := range lines {
			fmt.Fprint(out, line.text)
		}
		if err := out.Flush(); err != nil || !o.Follow || backoff.Sleep(ctx, followEvery) != nil {
			return err
		}
	}
}

func (c *Cluster) named(which string) ([]clusterdir.Node, error) {
	record, err := c.Home.Load()
	if err != nil {
		return nil, err
	}
	if len(record.Nodes) == 0 {
		return nil, fmt.Errorf(`there is no cluster in %s; start one with "tusk up"`, c.Home)
	}
	nodes := slices.DeleteFunc(record.Nodes, func(n clusterdir.Node) bool {
		return which != n.Name && which != string(n.Role) && which != n.ID()
	})
	if len(nodes) == 0 {
		return nil, fmt.Errorf(`no daemon has the name or role %q; "tusk status" lists them`, which)
	}
	return nodes, nil
}

type logLine struct {
	at   time.Time
	text string
}

// A logTail reads one daemon's log, across rotations.
type logTail struct {
	path, label string

	file   fs.FileInfo // the log file that was read last
	offset int64
	at     time.Time // the time of the last line that had a timestamp, which the lines of a crash lack
}

// appendNewLines appends to lines the complete lines that have been logged since the last call.
func (t *logTail) appendNewLines(lines []logLine) (_ []logLine, err error) {
	current, _ := os.Stat(t.path) // if this fails, read fails too and reports it
	if !os.SameFile(t.file, current) {
		if lines, err = t.read(lines, t.path+previousLog); err != nil {
			return nil, err
		}
	}
	return t.read(lines, t.path)
}

func (t *logTail) read(lines []logLine, path string) ([]logLine, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return lines, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !os.SameFile(t.file, info) || info.Size() < t.offset {
		t.file, t.offset = info, 0
	}
	for unread := bufio.NewReader(io.NewSectionReader(f, t.offset, info.Size()-t.offset)); ; {
		line, err := unread.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return lines, nil
		}
		if err != nil {
			return nil, err
		}
		stamp, _, _ := strings.Cut(strings.TrimPrefix(line, "time="), " ")
		if at, err := time.Parse(time.RFC3339, stamp); err == nil {
			t.at = at
		}
		t.offset += int64(len(line))
		lines = append(lines, logLine{t.at, t.label + line})
	}
}

package streaming

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/tusk/tusk/client/mr"
)

// relay reads a command's standard error. It acts on "reporter:" lines, and copies the other lines
// to log. Any output at all counts as progress, since it shows that the command is not hung.
func relay(t *mr.Task, stderr io.Reader, log io.Writer) {
	w := bufio.NewWriter(log)
	defer w.Flush()
	r := bufio.NewReader(progressReader{stderr, t, w})
	for atStart := true; ; {
		line, err := r.ReadSlice('\n')
		if !atStart || !report(t, strings.TrimRight(string(line), "\r\n")) {
			_, _ = w.Write(line) // failing to write the log is no reason to fail the task
		}
		if atStart = err == nil; err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

type progressReader struct {
	src  io.Reader
	task *mr.Task
	log  *bufio.Writer
}

func (a progressReader) Read(p []byte) (int, error) {
	_ = a.log.Flush() // flushing before each read, and not after each line, keeps a chatty command fast
	defer a.task.Progress()
	return a.src.Read(p)
}

// report acts on a "reporter:status:" or "reporter:counter:" line, and reports whether line was a
// well-formed one.
func report(t *mr.Task, line string) bool {
	if status, ok := strings.CutPrefix(line, "reporter:status:"); ok {
		t.SetStatus(strings.TrimSpace(status))
		return true
	}
	rest, ok := strings.CutPrefix(line, "reporter:counter:")
	if !ok {
		return false
	}
	fields := strings.Split(strings.TrimSpace(rest), ",")
	if len(fields) != 3 {
		return false
	}
	amount, err := strconv.ParseInt(fields[2], 10, 64)
	if err == nil {
		t.Counter(fields[0], fields[1]).Add(amount)
	}
	return err == nil
}

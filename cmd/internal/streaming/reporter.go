package streaming

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/tusk/tusk/client/mr"
)

// relay acts on the reporter lines of a command's standard error, and passes the
// rest to log. Any of it shows that the command is not hung.
func relay(t *mr.Task, stderr io.Reader, log io.Writer) {
	w := bufio.NewWriter(log)
	defer w.Flush()
	r := bufio.NewReader(alive{stderr, t, w})
	for atStart := true; ; {
		line, err := r.ReadSlice('\n')
		if !atStart || !report(t, strings.TrimRight(string(line), "\r\n")) {
			_, _ = w.Write(line) // a lost log is no reason to fail
		}
		if atStart = err == nil; err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

type alive struct {
	src  io.Reader
	task *mr.Task
	log  *bufio.Writer
}

func (a alive) Read(p []byte) (int, error) {
	_ = a.log.Flush() // before each wait, since a write for each line would slow a chatty command
	defer a.task.Progress()
	return a.src.Read(p)
}

// report reports whether line was a sound one for the reporter.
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

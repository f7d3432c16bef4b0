package streaming

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/internal/mapred/inputformat/lines"
	"github.com/tusk/tusk/internal/mapred/jobconf"
)

// feedSize is how many bytes of input are gathered for one write to a command. Hadoop uses the same
// size.
const feedSize = 128 << 10

// A command is one run of a mapper, a combiner or a reducer.
type command struct {
	task      *mr.Task
	line      string
	pipe      jobconf.Pipe
	exitFails bool
}

// A feeder gathers lines for a command's standard input.
type feeder struct {
	dst io.Writer
	buf []byte
	err error
}

// endLine appends value and a newline to buf, and writes buf once it is full. It reports false if
// the command has stopped reading.
func (f *feeder) endLine(value []byte) bool {
	if f.buf = append(append(f.buf, value...), '\n'); len(f.buf) >= feedSize {
		_, f.err = f.dst.Write(f.buf)
		f.buf = f.buf[:0]
	}
	return f.err == nil
}

// run runs the command. It calls feed to write the command's input, and meanwhile calls emit, from
// another goroutine, with each record that the command prints.
func (c command) run(emit emitFunc, feed func(*feeder)) error {
	if err := c.runProcess(emit, feed); err != nil {
		return fmt.Errorf("%q: %w", c.line, err)
	}
	return nil
}

func (c command) runProcess(emit emitFunc, feed func(*feeder)) error {
	ctx, kill := context.WithCancel(c.task.Context())
	defer kill()
	p, err := findProgram(c.task.File(""), splitWords(c.line))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	cmd.Dir = c.task.File("")
	cmd.Env = append(cmd.Environ(), environment(c.task.AllConfig())...)
	child, err := startProcess(cmd)
	if err != nil {
		return cmp.Or(p.missingInterpreter(), err)
	}
	defer child.close()
	// The command's own children survive a kill of the command and may hold its pipes open, so the
	// task closes its own ends.
	defer context.AfterFunc(ctx, child.close)()

	var readers, waiter sync.WaitGroup
	var readErr, waitErr error
	readers.Go(func() { relay(c.task, &child.stderr, os.Stderr) })
	readers.Go(func() {
		if readErr = c.collect(&child.stdout, emit); readErr != nil {
			kill()
		}
	})
	streaming, streamsEnded := context.WithCancel(ctx)
	waiter.Go(func() {
		waitErr = cmd.Wait()
		if child.abandonWhenIdle(streaming) {
			fmt.Fprintf(os.Stderr, "%q has exited and left an idle process, whose later output is ignored\n", c.line)
		}
	})
	in := &feeder{dst: child.stdin}
	if feed(in); in.err == nil {
		_, _ = child.stdin.Write(in.buf) // as in Hadoop, it is no error if the command leaves these last lines unread
	}
	_ = child.stdin.Close()
	readers.Wait()
	streamsEnded()
	waiter.Wait()
	return c.outcome(p, waitErr, readErr, in.err)
}

// outcome returns the error, if any, with which the command's run fails the task. A command that
// exits with status 0 succeeds even if it left input unread, as head does.
func (c command) outcome(p program, waitErr, readErr, feedErr error) error {
	const notFound = 127 // the exit status of env, or of a shell, when a program is missing
	exit, exited := errors.AsType[*exec.ExitError](waitErr)
	switch {
	case readErr != nil:
		return fmt.Errorf("its output: %w", readErr)
	case waitErr != nil && !exited:
		return waitErr
	case exited && !exit.Exited():
		return fmt.Errorf("subprocess failed with %w", exit)
	case exited && exit.ExitCode() == notFound && p.missingInterpreter() != nil:
		return p.missingInterpreter()
	case exited && c.exitFails:
		return fmt.Errorf("subprocess failed with code %d", exit.ExitCode())
	case exited && feedErr != nil:
		return fmt.Errorf("subprocess failed with code %d before the end of its input", exit.ExitCode())
	}
	return nil
}

func (c command) collect(stdout io.Reader, emit emitFunc) error {
	separator := []byte(c.pipe.OutSeparator)
	r := lines.NewReader(lines.Options{KeepMark: true}).Reset(stdout, 0, math.MaxInt64)
	for r.Next() {
		emit(cutKey(r.Line(), separator, c.pipe.KeyFields))
	}
	return r.Err()
}

// cutKey cuts a line into key and value at its nth separator. If the line has fewer separators, all
// of it is the key.
func cutKey(line, separator []byte, n int) (key, value []byte) {
	for at := 0; ; at += len(separator) {
		i := bytes.Index(line[at:], separator)
		if i < 0 {
			return line, nil
		}
		at += i
		if n--; n == 0 {
			return line[:at], line[at+len(separator):]
		}
	}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]`)

// environment returns a command's environment variables: one for each configuration key, followed
// by those given with -cmdenv, which therefore take precedence.
func environment(config map[string]string) []string {
	jobconf.AddOldNames(config)
	var keys, given []string
	for key, value := range config {
		if name, ok := strings.CutPrefix(key, jobconf.EnvPrefix); ok {
			given = append(given, name+"="+value)
		} else {
			keys = append(keys, notInName.ReplaceAllString(key, "_")+"="+value)
		}
	}
	return append(keys, given...)
}

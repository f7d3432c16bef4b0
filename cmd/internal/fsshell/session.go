package fsshell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/base/progressbar"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hdfs/config"
)

// A session holds the state of one run of one verb: its flags, output streams and cluster connections.
type session struct {
	// ctx is cancelled by an interrupt, or by a fatal error that every remaining path would also get.
	ctx   context.Context
	abort context.CancelCauseFunc
	verb  *verb
	flags map[string]string
	conf  hadoopxml.Conf
	umask fs.FileMode

	stdin      io.Reader
	out        *bufio.Writer
	toTerminal bool

	connect   Connect
	defaultFS string                // a URI, or "" for the default cluster
	clusters  map[string]*clusterFS // the connected clusters, by the host:port of their URIs

	mu     sync.Mutex // guards the fields below, since parallel copies report errors
	stderr io.Writer
	drawn  bool // a progress bar is on the terminal
	failed bool
}

func newSession(cmd *cobra.Command, v *verb, connect Connect) *session {
	ctx, abort := context.WithCancelCause(cmd.Context())
	return &session{
		ctx:        ctx,
		abort:      abort,
		verb:       v,
		stdin:      cmd.InOrStdin(),
		out:        bufio.NewWriter(cmd.OutOrStdout()),
		toTerminal: isTerminal(cmd.OutOrStdout()),
		stderr:     cmd.ErrOrStderr(),
		connect:    connect,
		clusters:   map[string]*clusterFS{},
	}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// configure applies the flags and generic options.
func (s *session) configure(inv invocation) (err error) {
	s.flags = inv.flags
	if s.conf, err = hadoopxml.Load(); err != nil {
		return err
	}
	given := hadoopxml.Conf{}
	for _, option := range inv.generic {
		switch name, value := option[0], option[1]; name {
		case "-conf":
			if err := s.conf.ReadFile(value); err != nil {
				return err
			}
		case "-D":
			key, value, ok := strings.Cut(value, "=")
			if !ok {
				return usagef("-D takes KEY=VALUE, not %s", key)
			}
			given[key] = value
		default:
			given["fs.defaultFS"] = value
		}
	}
	maps.Copy(s.conf, given)
	s.defaultFS = given.Get("fs.defaultFS")
	own, _ := config.Load("") // an invalid config file is reported later, when the verb connects to a cluster
	tuskNamesCluster := own.Get("namenodes").Text != ""
	if uri := s.conf.Get("fs.defaultFS"); strings.HasPrefix(uri, "file:") && s.defaultFS == "" && !tuskNamesCluster {
		s.defaultFS = uri
	}
	if scheme, _, _ := config.SplitURI(s.defaultFS); s.defaultFS != "" && scheme == "" {
		s.defaultFS = "hdfs://" + s.defaultFS
	}
	s.umask, err = parseUmask(s.conf.Get("fs.permissions.umask-mode"))
	return err
}

func (s *session) has(flag string) bool {
	_, ok := s.flags[flag]
	return ok
}

// number returns the value of a flag, which must be a positive integer.
func (s *session) number(flag string, fallback int) (int, error) {
	if !s.has(flag) {
		return fallback, nil
	}
	n, err := strconv.Atoi(s.flags[flag])
	if err != nil || n < 1 {
		return 0, usagef("%s takes a positive integer, not %s", flag, s.flags[flag])
	}
	return n, nil
}

// report prints err, if it is not nil, and lets the verb continue with its next path. A fatal error cancels
// the session instead.
func (s *session) report(err error) {
	switch {
	case err == nil || s.ctx.Err() != nil:
	case isFatal(err):
		s.abort(err)
	default:
		s.printError(s.verb.name + ": " + errorLine(err))
	}
}

func (s *session) printError(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = true
	// Flushing keeps standard output and standard error in order, and session.finish reports any
	// write error.
	_ = s.out.Flush()
	if s.drawn {
		fmt.Fprint(s.stderr, progressbar.EraseLine)
	}
	fmt.Fprintln(s.stderr, output.Printable(line))
}

// finish prints the error that ended the verb, if any, and returns the verb's output.ExitStatus, or nil on
// success.
func (s *session) finish(err error) error {
	if s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	if flushErr := s.out.Flush(); err == nil {
		err = flushErr
	}
	status, silent := errors.AsType[output.ExitStatus](err)
	misuse, misused := errors.AsType[usageError](err)
	switch {
	case silent:
		return status
	case misused:
		s.printError(fmt.Sprintf("-%s: %v; usage: %s", s.verb.name, misuse, s.verb.usage()))
		return exitUsage
	case errors.Is(err, context.Canceled):
		s.printError(s.verb.name + ": interrupted")
		return exitInterrupted
	case err != nil:
		s.printError(s.verb.name + ": " + errorLine(err))
	}
	if s.failed {
		return exitFailed
	}
	return nil
}

func (s *session) close() {
	s.abort(nil)
	for _, c := range s.clusters {
		c.close()
	}
}

// printf writes to standard output. A write error is reported by finish.
func (s *session) printf(format string, args ...any) { fmt.Fprintf(s.out, format, args...) }

// printable replaces the control characters in a name if standard output is a terminal, so that a file name
// cannot send escape sequences to it.
func (s *session) printable(name string) string {
	if s.toTerminal {
		return output.Printable(name)
	}
	return name
}

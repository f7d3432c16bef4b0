package fsshell

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/tusk/tusk/internal/base/errcode"
)

// A sentence is an error in Hadoop's words, which scripts look for.
type sentence string

func (e sentence) Error() string { return string(e) }

const (
	errNotFound sentence = "No such file or directory"
	errExists   sentence = "File exists"
	errIsDir    sentence = "Is a directory"
	errNotDir   sentence = "Is not a directory"
	errNotEmpty sentence = "Directory is not empty"
)

// A pathError is a failure on a path, which is spelled as the user gave it.
type pathError struct {
	shown string
	err   error
}

func (e *pathError) Error() string { return fmt.Sprintf("`%s': %s", e.shown, reason(e.err)) }

func (e *pathError) Unwrap() error { return e.err }

// fail says that err, if it is not nil, happened to the item.
func (it item) fail(err error) error {
	if _, named := errors.AsType[*pathError](err); named || err == nil {
		return err
	}
	return &pathError{it.shown, err}
}

// A fatalError ends a verb, since every path would meet it.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func isFatal(err error) bool {
	_, fatal := errors.AsType[fatalError](err)
	_, misused := errors.AsType[usageError](err)
	return fatal || misused || errors.Is(err, errcode.Unavailable) || errors.Is(err, errcode.Unauthenticated)
}

// errorLine returns what follows the verb's name on an error line.
func errorLine(err error) string {
	if fatal, ok := errors.AsType[fatalError](err); ok {
		return fatal.Error()
	}
	// These are not about the path at hand, or name their own.
	if e, ok := errors.AsType[*errcode.Error](err); ok && (isFatal(e) || e.Kind == errcode.Permission || e.Kind == errcode.NameQuota || e.Kind == errcode.SpaceQuota) {
		return e.Message
	}
	return err.Error()
}

// reason returns the cause of err without the call and path that it names.
func reason(err error) string {
	op := ""
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		op, err = e.Op, e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	switch {
	case op == "read" || op == "write":
		// The file was there a moment ago, so the message has more to say.
	case errors.Is(err, fs.ErrNotExist):
		err = errNotFound
	case errors.Is(err, errcode.NotEmpty), errors.Is(err, syscall.ENOTEMPTY):
		err = errNotEmpty
	case errors.Is(err, fs.ErrExist):
		err = errExists
	case errors.Is(err, errcode.IsDirectory), errors.Is(err, syscall.EISDIR):
		err = errIsDir
	case errors.Is(err, errcode.NotDirectory), errors.Is(err, syscall.ENOTDIR):
		err = errNotDir
	case errors.Is(err, syscall.EACCES):
		err = sentence("Permission denied")
	}
	return err.Error()
}

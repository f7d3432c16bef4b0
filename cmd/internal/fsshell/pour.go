package fsshell

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"regexp"

	"github.com/tusk/tusk/client"
)

// pour copies the file source to w, which writes target.
func (s *session) pour(w io.Writer, target, source item, bar *progress) error {
	r, err := source.open()
	if err != nil {
		return err
	}
	defer r.Close()
	if isStream(source) {
		defer context.AfterFunc(s.ctx, func() { _ = r.Close() })() // a pipe may block for ever
	}
	return pour(w, target, &meter{ctx: s.ctx, r: r, bar: bar}, source)
}

// pourInput copies standard input to w, which writes target.
func (s *session) pourInput(w io.Writer, target item, bar *progress) error {
	// Nothing can interrupt a read of standard input, so that is left to a
	// goroutine, which ends with the input or with the process.
	r, feed := io.Pipe()
	defer r.Close()
	go func() {
		_, err := io.CopyBuffer(feed, struct{ io.Reader }{s.stdin}, make([]byte, copyBufferSize))
		feed.CloseWithError(err)
	}()
	defer context.AfterFunc(s.ctx, func() { feed.CloseWithError(context.Cause(s.ctx)) })()
	return pour(w, target, &meter{ctx: s.ctx, r: r, bar: bar}, item{shown: "-"})
}

const copyBufferSize = 512 << 10

// pour copies r to w, and blames a failure on the side that it came from.
func pour(w io.Writer, target item, r *meter, source item) error {
	var buf []byte
	if local, ok := w.(localWriter); ok {
		// Left to itself, a file would take the bytes in small pieces.
		w, buf = struct{ io.Writer }{local}, make([]byte, copyBufferSize)
	}
	_, err := io.CopyBuffer(w, r, buf)
	if r.err != nil {
		return source.fail(r.err)
	}
	return target.fail(err)
}

// A meter counts what is read, notes a failure, and stops at an interrupt.
type meter struct {
	ctx context.Context
	r   io.Reader
	bar *progress
	err error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	m.bar.add(n)
	if m.ctx.Err() != nil {
		// The interrupt may also have ended the input early, which is no true end.
		err = context.Cause(m.ctx)
	}
	if !errors.Is(err, io.EOF) {
		m.err = err
	}
	return n, err
}

// isStream reports whether the item is a pipe, a device or the like.
func isStream(it item) bool {
	return it.info != nil && !it.isDir() && !it.info.Mode().IsRegular()
}

// ownStream matches the names of this process's open files. They must be written
// through even if they lead to a regular file.
var ownStream = regexp.MustCompile(`^file:/dev/(stdout|stderr|fd/\d+)$`)

// isSink reports whether a target is to be written into, and never replaced or
// removed. Only one that the user named can be: inside a directory, a link or a pipe
// may lead anywhere.
func (it item) isSink() bool {
	dangling := it.info != nil && it.info.Mode()&fs.ModeSymlink != 0
	return it.named && (isStream(it) && !dangling || ownStream.MatchString(it.uri()))
}

// write makes the target with what fill writes. A failure leaves no part of it, and keeps any file that it was to
// replace.
func (it item) write(opts client.CreateOptions, fill func(io.Writer) error) error {
	w, direct, err := it.create(opts)
	if err != nil {
		return it.fail(err)
	}
	var made item
	if direct {
		made, _ = it.stat() // Discard can do without
	}
	if err = fill(w); err == nil {
		err = it.fail(w.Close())
	}
	if err != nil {
		w.Abort()
		if direct {
			it.fs.Discard(it.path, made.info)
		}
	}
	return err
}

// create reports whether it made a new file directly under the item's name. It does that only where nothing is, even
// if opts do not ask for an atomic write: a file that is replaced must last until its successor is whole.
func (it item) create(opts client.CreateOptions) (w writer, direct bool, err error) {
	if it.isSink() {
		opts.Atomic = false
		w, err = it.fs.Create(it.path, opts)
		return w, false, err
	}
	if !opts.Atomic && it.info == nil {
		exclusive := opts
		exclusive.Overwrite = false
		if w, err = it.fs.Create(it.path, exclusive); !opts.Overwrite || !errors.Is(err, fs.ErrExist) {
			return w, true, err
		}
	}
	opts.Atomic = true // it replaces whatever has the name, and follows no link
	w, err = it.fs.Create(it.path, opts)
	return w, false, err
}

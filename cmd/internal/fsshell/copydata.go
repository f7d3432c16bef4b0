package fsshell

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"regexp"

	"github.com/tusk/tusk/client"
)

// copyFrom copies the contents of the file source to w, which is target's writer.
func (s *session) copyFrom(w io.Writer, target, source item, bar *progress) error {
	r, err := source.open()
	if err != nil {
		return err
	}
	defer r.Close()
	if isStream(source) {
		defer context.AfterFunc(s.ctx, func() { _ = r.Close() })() // unblock a read of a pipe
	}
	return copyData(w, target, &meter{ctx: s.ctx, r: r, bar: bar}, source)
}

// copyStdin copies standard input to w, which is target's writer.
func (s *session) copyStdin(w io.Writer, target item, bar *progress) error {
	// A read of standard input cannot be interrupted, so a separate goroutine does the reading. That
	// goroutine ends with the input or with the process.
	r, feed := io.Pipe()
	defer r.Close()
	go func() {
		_, err := io.CopyBuffer(feed, struct{ io.Reader }{s.stdin}, make([]byte, copyBufferSize))
		feed.CloseWithError(err)
	}()
	defer context.AfterFunc(s.ctx, func() { feed.CloseWithError(context.Cause(s.ctx)) })()
	return copyData(w, target, &meter{ctx: s.ctx, r: r, bar: bar}, item{shown: "-"})
}

const copyBufferSize = 512 << 10

// copyData copies r to w. A read error is reported against source, and a write error against target.
func copyData(w io.Writer, target item, r *meter, source item) error {
	var buf []byte
	if local, ok := w.(localWriter); ok {
		// Hide the file's ReadFrom method, which would copy through its own small buffer.
		w, buf = struct{ io.Writer }{local}, make([]byte, copyBufferSize)
	}
	_, err := io.CopyBuffer(w, r, buf)
	if r.err != nil {
		return source.fail(r.err)
	}
	return target.fail(err)
}

// A meter is a reader that advances a progress bar, remembers its read error, and fails after an interrupt.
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
		// An interrupt fails the read even at EOF, because the interrupt may also have killed the
		// process that writes to a pipe, and so cut the input short.
		err = context.Cause(m.ctx)
	}
	if !errors.Is(err, io.EOF) {
		m.err = err
	}
	return n, err
}

// isStream reports whether the item is a special file, such as a pipe or a device.
func isStream(it item) bool {
	return it.info != nil && !it.isDir() && !it.info.Mode().IsRegular()
}

// ownStream matches the names of this process's open file descriptors. They must be written to directly,
// never replaced, even if they refer to a regular file.
var ownStream = regexp.MustCompile(`^file:/dev/(stdout|stderr|fd/\d+)$`)

// isSink reports whether the target is a stream to write into, and never to replace or remove. Only a path
// that the user named can be a sink: a link or a pipe found inside a directory could lead anywhere.
func (it item) isSink() bool {
	dangling := it.info != nil && it.info.Mode()&fs.ModeSymlink != 0
	return it.named && (isStream(it) && !dangling || ownStream.MatchString(it.uri()))
}

// write creates the item's file with the contents that fill writes. A failure leaves no partial file, and
// keeps any file that was to be replaced.
func (it item) write(opts client.CreateOptions, fill func(io.Writer) error) error {
	w, direct, err := it.create(opts)
	if err != nil {
		return it.fail(err)
	}
	var made item
	if direct {
		made, _ = it.stat() // if stat fails, made.info is nil, and Discard then removes any file at the path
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

// create opens a writer for the item, and reports whether it created the file directly under the final name.
// It does that only for a new file. An existing file is replaced atomically whatever opts say, so that it
// survives until its replacement is complete.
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
	opts.Atomic = true // an atomic write ends in a rename, which replaces the old file and follows no symbolic link
	w, err = it.fs.Create(it.path, opts)
	return w, false, err
}

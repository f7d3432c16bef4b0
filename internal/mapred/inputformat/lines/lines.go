// Package lines cuts a split of a file into lines, by Hadoop's rule.
//
// A line ends at LF, CR or CRLF, or at the end of the file. The split
// [start, end) owns the lines that begin in (start, end], and the first split
// also the line at 0, so however a file is split each line is read exactly
// once. A UTF-8 byte-order mark at the start of the file is dropped.
//
// A delimiter can take the place of the three terminators. A split then owns the
// lines after the delimiters that begin in it, which is the same rule.
package lines

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/tusk/tusk/internal/base/errcode"
)

// MaxLength is the most bytes in a line, without its terminator.
const MaxLength = 64 << 20

const bufferSize = 256 << 10

var byteOrderMark = []byte("\xEF\xBB\xBF")

// Options change what counts as a line.
type Options struct {
	// Delimiter, if set, is the only terminator.
	Delimiter []byte
	// SkipFrom, if set, drops lines that take so many bytes, with their terminator.
	SkipFrom int
	// KeepMark leaves a byte-order mark in place.
	KeepMark bool
}

// Splittable reports whether a file can be split, given its delimiter. Where one
// overlaps itself, as "\n\n" does, a reader that starts midway could misjudge it.
func Splittable(delimiter string) bool {
	for n := 1; n < len(delimiter); n++ {
		if delimiter[:n] == delimiter[len(delimiter)-n:] {
			return false
		}
	}
	return true
}

// A decoded source learns only as it goes how many of its bytes are the split's.
type decoded interface{ Owned() int64 }

// A Reader yields the lines of one split at a time.
type Reader struct {
	opts     Options
	src      io.Reader
	start    int64
	last     int64 // the last offset at which a line of the split can begin
	limit    int
	skipping bool // the line under way is too long, or belongs to an earlier split
	eof      bool
	err      error

	buf  []byte
	base int64 // the file offset of buf[0]
	pos  int   // where the next line starts in buf
	// The first LF and CR at or after pos, or len(buf) if there is none. Each
	// is sought only once passed, so text without one costs a scan a buffer.
	lf, cr int

	line    []byte
	offset  int64
	skipped int64
}

// NewReader returns a Reader, which must be reset before use.
func NewReader(opts Options) *Reader {
	if opts.SkipFrom == 0 {
		opts.SkipFrom = math.MaxInt
	}
	return &Reader{opts: opts, limit: MaxLength}
}

// Reset turns to the split [start, end), and returns r. src must yield the file
// from start to its end: the last line may reach far past the split. If src has
// an Owned method, that gives the split's length as soon as it is known.
func (r *Reader) Reset(src io.Reader, start, end int64) *Reader {
	*r = Reader{opts: r.opts, limit: r.limit, buf: r.buf[:0], src: src, start: start, skipping: start > 0, base: start}
	r.setLength(end - start)
	return r
}

// Exact is Reset for a split that is known to begin and end where lines do, and
// so holds those that begin in [start, end).
func (r *Reader) Exact(src io.Reader, start, end int64) *Reader {
	r.Reset(src, start, end)
	r.skipping, r.last = false, end-1
	return r
}

func (r *Reader) setLength(n int64) {
	const unbounded = math.MaxInt64 / 2
	r.last = r.start + min(n, unbounded) + int64(max(len(r.opts.Delimiter)-1, 0))
}

// Next moves to the next line. It returns false after the last, or on an error.
func (r *Reader) Next() bool {
	if len(r.opts.Delimiter) > 0 {
		return r.nextDelimited()
	}
	for r.err == nil && r.base+int64(r.pos) <= r.last {
		if r.lf < r.pos {
			r.lf = r.find('\n', r.pos)
		}
		if r.cr < r.pos {
			r.cr = r.find('\r', r.pos)
		}
		stop := min(r.lf, r.cr)
		next := stop + 1
		if stop == r.cr { // or there is no terminator at all
			if next >= len(r.buf) && !r.eof {
				stop = r.fill(stop)
				r.lf, r.cr = r.find('\n', stop), r.find('\r', stop)
				continue
			}
			if r.pos == len(r.buf) {
				return false
			}
			next = min(next, len(r.buf))
			if r.lf == next && next < len(r.buf) {
				next++
			}
		}
		if r.take(stop, next) {
			return true
		}
	}
	return false
}

func (r *Reader) nextDelimited() bool {
	size := len(r.opts.Delimiter)
	for from := r.pos; r.err == nil && r.base+int64(r.pos) <= r.last; {
		switch i := bytes.Index(r.buf[from:], r.opts.Delimiter); {
		case i >= 0:
			if r.take(from+i, from+i+size) {
				return true
			}
			from = r.pos
		case r.eof:
			return r.pos < len(r.buf) && r.take(len(r.buf), len(r.buf))
		default:
			from = r.fill(max(r.pos, len(r.buf)-size+1))
		}
	}
	return false
}

// take consumes the line that stops at stop, and reports whether it is a record.
func (r *Reader) take(stop, next int) bool {
	r.line, r.offset = r.buf[r.pos:stop], r.base+int64(r.pos)
	size := next - r.pos
	r.pos = next
	if r.skipping {
		r.skipping = false
		return false
	}
	if size >= r.opts.SkipFrom {
		r.skipped++
		return false
	}
	if r.offset == 0 && !r.opts.KeepMark && bytes.HasPrefix(r.line, byteOrderMark) {
		r.line = r.line[len(byteOrderMark):]
		if size == len(byteOrderMark) {
			return false
		}
	}
	if len(r.line) > r.limit {
		r.err = r.tooLong(r.offset)
	}
	return r.err == nil
}

// fill reads more of a line that is known to reach as far as stop, and returns
// where in the buffer that is now.
func (r *Reader) fill(stop int) int {
	if !r.skipping && stop-r.pos >= r.opts.SkipFrom {
		r.skipping = true
		r.skipped++
	}
	if r.skipping {
		r.pos = stop
	}
	if stop-r.pos > r.limit+len(byteOrderMark) {
		r.err = r.tooLong(r.base + int64(r.pos))
		return stop
	}
	if len(r.buf) == cap(r.buf) {
		rest := r.buf[r.pos:]
		if 2*len(rest) >= cap(r.buf) {
			r.buf = make([]byte, 0, min(2*len(rest), r.limit)+bufferSize)
		}
		r.buf = append(r.buf[:0], rest...)
		r.base, stop, r.pos = r.base+int64(r.pos), stop-r.pos, 0
	}
	n, err := r.src.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+n]
	if r.eof = errors.Is(err, io.EOF); !r.eof {
		r.err = err
	}
	if src, ok := r.src.(decoded); ok {
		r.setLength(src.Owned())
	}
	return stop
}

func (r *Reader) find(c byte, from int) int {
	if i := bytes.IndexByte(r.buf[from:], c); i >= 0 {
		return from + i
	}
	return len(r.buf)
}

func (r *Reader) tooLong(offset int64) error {
	return errcode.Limit.Errorf("the line at offset %d is longer than %d bytes; check that the file is text, or set mapreduce.input.linerecordreader.line.maxlength to skip such lines", offset, r.limit)
}

// Line returns the current line, without its terminator. It is valid until the
// next call of Next, and its spare capacity holds the lines after it.
func (r *Reader) Line() []byte { return r.line }

// Offset returns where the current line starts in the file.
func (r *Reader) Offset() int64 { return r.offset }

// End returns where the line after the current one starts.
func (r *Reader) End() int64 { return r.base + int64(r.pos) }

// Skipped returns the number of lines that Options.SkipFrom has dropped.
func (r *Reader) Skipped() int64 { return r.skipped }

// Consumed returns the share of the bytes read so far that lies behind.
func (r *Reader) Consumed() float64 {
	return float64(r.base-r.start+int64(r.pos)) / float64(max(r.base-r.start+int64(len(r.buf)), 1))
}

// Err returns the error that ended the lines early, if any.
func (r *Reader) Err() error { return r.err }

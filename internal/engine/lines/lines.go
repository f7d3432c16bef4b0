// Package lines cuts a split of a file into lines, by Hadoop's rule.
//
// A line ends at LF, CR or CRLF, or at the end of the file. The split
// [start, end) owns the lines that begin in (start, end], and the first split
// also the line at 0, so however a file is split each line is read exactly
// once. A UTF-8 byte-order mark at the start of the file is dropped.
package lines

import (
	"bytes"
	"errors"
	"io"

	"github.com/tusk/tusk/internal/fault"
)

// MaxLength is the most bytes in a line, without its terminator.
const MaxLength = 64 << 20

const bufferSize = 256 << 10

var byteOrderMark = []byte("\xEF\xBB\xBF")

// A Reader yields the lines of one split.
type Reader struct {
	src      io.Reader
	end      int64
	limit    int
	skipping bool // the line under way belongs to an earlier split
	eof      bool
	err      error

	buf  []byte
	base int64 // the file offset of buf[0]
	pos  int   // where the next line starts in buf
	// The first LF and CR at or after pos, or len(buf) if there is none. Each
	// is sought only once passed, so text without one costs a scan a buffer.
	lf, cr int

	line   []byte
	offset int64
	owned  int64
}

// NewReader returns a reader of the split [start, end). src must yield the
// file from start to its end: the last line may reach far past the split.
func NewReader(src io.Reader, start, end int64) *Reader {
	return &Reader{src: src, end: end, limit: MaxLength, skipping: start > 0, base: start}
}

// Next moves to the next line. It returns false after the last, or on an error.
func (r *Reader) Next() bool {
	for r.err == nil && r.base+int64(r.pos) <= r.end {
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
				r.fill(stop)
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

// take consumes the line that stops at stop, and reports whether it is a record.
func (r *Reader) take(stop, next int) bool {
	r.line, r.offset = r.buf[r.pos:stop], r.base+int64(r.pos)
	size := next - r.pos
	r.pos = next
	if r.skipping {
		r.skipping = false
		return false
	}
	r.owned += int64(size)
	if r.offset == 0 && bytes.HasPrefix(r.line, byteOrderMark) {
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

// fill reads more of a line that is known to reach as far as stop.
func (r *Reader) fill(stop int) {
	if r.skipping {
		r.pos = stop
	}
	if stop-r.pos > r.limit+len(byteOrderMark) {
		r.err = r.tooLong(r.base + int64(r.pos))
		return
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
	r.lf, r.cr = r.find('\n', stop), r.find('\r', stop)
	if r.eof = errors.Is(err, io.EOF); !r.eof {
		r.err = err
	}
}

func (r *Reader) find(c byte, from int) int {
	if i := bytes.IndexByte(r.buf[from:], c); i >= 0 {
		return from + i
	}
	return len(r.buf)
}

func (r *Reader) tooLong(offset int64) error {
	return fault.Limit.Errorf("the line at offset %d is longer than %d bytes; check that the file is text", offset, r.limit)
}

// Line returns the current line, without its terminator. It is valid until the
// next call of Next, and its spare capacity holds the lines after it.
func (r *Reader) Line() []byte { return r.line }

// Offset returns where the current line starts in the file.
func (r *Reader) Offset() int64 { return r.offset }

// Bytes returns the size of the lines so far, terminators included. Over all
// splits it adds up to the size of the file.
func (r *Reader) Bytes() int64 { return r.owned }

// Err returns the error that ended the lines early, if any.
func (r *Reader) Err() error { return r.err }

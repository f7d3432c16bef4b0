package input

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tusk/tusk/internal/compression"
	"github.com/tusk/tusk/internal/engine/lines"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/jobconf"
	"github.com/tusk/tusk/proto/jobpb"
)

// NewLineReader returns a reader of lines as a job's settings define them.
func NewLineReader(settings jobconf.Input) *lines.Reader {
	return lines.NewReader(lines.Options{Delimiter: []byte(settings.Delimiter), SkipFrom: settings.SkipFrom})
}

func (r *Reader) bounds() (start, end int64, whole bool) {
	start, end = r.Range.GetOffset(), r.Range.GetOffset()+r.Range.GetLength()
	return start, end, start == 0 && end == r.Range.GetFileLength()
}

// Bytes returns the file from the start of the range on, and where the range
// ends. A compressed file comes decompressed, and has no known end.
func (r *Reader) Bytes() (src io.Reader, end int64, err error) {
	start, end, _ := r.bounds()
	if compression.ForFile(r.Range.GetPath()) != nil {
		src, err = decompress(r.Range.GetPath(), &r.file)
		return src, math.MaxInt64, err
	}
	_, err = r.file.Seek(start, io.SeekStart)
	return &r.file, end, err
}

// Lines returns the lines of the range. Each reports their error.
func (r *Reader) Lines() (*lines.Reader, error) {
	path := r.Range.GetPath()
	start, end, whole := r.bounds()
	var src io.Reader = &r.file
	var err error
	switch codec := compression.ForFile(path); {
	case r.cut == jobpb.Cut_CUT_LINES:
		src, err = r.textFrom(start)
		r.asText = err == nil
		return r.lines.Exact(src, start, end), err
	case whole:
		src, _, err = Text(path, src)
		end = math.MaxInt64
	case codec == compression.Bzip2:
		_, err = r.file.Seek(start, io.SeekStart)
		blocks := compression.NewBzip2Split(src, start, end)
		src, end = bzip2Split{decoder{blocks, codec}, blocks}, math.MaxInt64
	default:
		_, err = r.file.Seek(start, io.SeekStart)
	}
	r.asText = err == nil
	return r.lines.Reset(src, start, end), err
}

// textFrom returns the file's decoded text from an offset on.
func (r *Reader) textFrom(offset int64) (io.Reader, error) {
	text, utf16, err := Text(r.Range.GetPath(), &r.file)
	if err != nil {
		return nil, err
	}
	if !utf16 && compression.ForFile(r.Range.GetPath()) == nil {
		_, err = r.file.Seek(offset, io.SeekStart)
		return &r.file, err
	}
	_, err = io.CopyN(io.Discard, text, offset)
	return text, err
}

// Text returns a whole file decompressed and, if it starts with the byte-order
// mark of UTF-16, as UTF-8. All other bytes pass unchanged.
func Text(path string, file io.Reader) (text io.Reader, utf16 bool, err error) {
	if file, err = decompress(path, file); err != nil {
		return nil, false, err
	}
	mark, err := io.ReadAll(io.LimitReader(file, 2))
	text = io.MultiReader(bytes.NewReader(mark), file)
	if utf16 = string(mark) == "\xFF\xFE" || string(mark) == "\xFE\xFF"; utf16 {
		text = transform.NewReader(text, unicode.BOMOverride(transform.Nop))
	}
	return text, utf16, err
}

func decompress(path string, file io.Reader) (io.Reader, error) {
	codec := compression.ForFile(path)
	if codec == nil {
		return file, nil
	}
	src, err := codec.NewReader(file)
	d := decoder{src, codec}
	return d, d.explain(err)
}

// A decoder says that its errors are those of a compressed file.
type decoder struct {
	src   io.Reader
	codec *compression.Codec
}

func (d decoder) Read(p []byte) (int, error) {
	n, err := d.src.Read(p)
	return n, d.explain(err)
}

func (d decoder) explain(err error) error {
	if _, unread := errors.AsType[*fs.PathError](err); err == nil || unread || errors.Is(err, io.EOF) {
		return err
	}
	return fault.Corrupt.Errorf("the file is truncated, damaged, or not %s as its name says: %v", d.codec.Name, err)
}

type bzip2Split struct {
	decoder
	blocks *compression.Bzip2Split
}

func (s bzip2Split) Owned() int64 { return s.blocks.Owned() }

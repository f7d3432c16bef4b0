package inputformat

import (
	"bytes"
	"io"
	"math"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/compression"
	"github.com/tusk/tusk/internal/format/filetype"
	"github.com/tusk/tusk/internal/mapred/inputformat/lines"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/proto/jobpb"
)

// NewLineReader returns a line reader that follows a job's settings for the delimiter, overlong
// lines and the byte-order mark.
func NewLineReader(settings jobconf.Input) *lines.Reader {
	return lines.NewReader(lines.Options{
		Delimiter: []byte(settings.Delimiter), SkipFrom: settings.SkipFrom, KeepMark: settings.Raw,
	})
}

// NamedCodec returns the compression codec that a file's suffix indicates. It returns nil if there is none, or if
// the job asks for raw bytes.
func NamedCodec(path string, settings jobconf.Input) *compression.Codec {
	if settings.Raw {
		return nil
	}
	return compression.ForFile(path)
}

func (r *Reader) bounds() (start, end int64, whole bool) {
	start, end = r.Range.GetOffset(), r.Range.GetOffset()+r.Range.GetLength()
	return start, end, start == 0 && end == r.Range.GetFileLength()
}

// Bytes returns a reader of the current file from the start of the range, and the offset at which the range ends.
// If the file's suffix names a codec, the reader decompresses the whole file and end is math.MaxInt64.
func (r *Reader) Bytes() (src io.Reader, end int64, err error) {
	start, end, _ := r.bounds()
	if NamedCodec(r.Range.GetPath(), r.settings) != nil {
		src, err = filetype.OpenIfNamed(r.Range.GetPath(), &r.file)
		return src, math.MaxInt64, err
	}
	_, err = r.file.Seek(start, io.SeekStart)
	return &r.file, end, err
}

// Lines returns a reader of the current range's lines. The caller need not check that reader's Err, because
// Reader.Each returns it.
func (r *Reader) Lines() (*lines.Reader, error) {
	path := r.Range.GetPath()
	start, end, whole := r.bounds()
	var src io.Reader = &r.file
	var err error
	switch {
	case r.cut == jobpb.Cut_CUT_LINES:
		src, err = r.textFrom(start)
		r.asText = err == nil
		return r.lines.Exact(src, start, end), err
	case whole:
		src, err = OpenText(path, src, r.settings)
		end = math.MaxInt64
	case NamedCodec(path, r.settings) == compression.Bzip2:
		_, err = r.file.Seek(start, io.SeekStart)
		blocks := compression.NewBzip2Split(src, start, end)
		src, end = bzip2Split{filetype.ExplainErrors(compression.Bzip2, blocks), blocks}, math.MaxInt64
	default:
		_, err = r.file.Seek(start, io.SeekStart)
	}
	r.asText = err == nil
	return r.lines.Reset(src, start, end), err
}

// textFrom returns the file's decoded text from an offset on.
func (r *Reader) textFrom(offset int64) (io.Reader, error) {
	text, err := OpenText(r.Range.GetPath(), &r.file, r.settings)
	if err != nil {
		return nil, err
	}
	if text.verbatim {
		_, err = r.file.Seek(offset, io.SeekStart)
		return &r.file, err
	}
	_, err = io.CopyN(io.Discard, text, offset)
	return text, err
}

// Text is the text of a whole file.
type Text struct {
	io.Reader
	// Splittable is set if a map can start reading in the middle of the file. Such a map does not fetch the file's
	// first bytes, which may be on another node, so it can tell the format only from the file's name. A splittable
	// file is therefore either plain text, or bzip2 with a bzip2 suffix.
	Splittable bool
	verbatim   bool // the text is the file's own bytes
}

// OpenText decompresses a file and, if it starts with the byte-order mark of UTF-16, converts it to UTF-8. It
// refuses a known binary format. All other bytes pass unchanged, as every byte does if the job asks for raw bytes.
func OpenText(path string, file io.Reader, settings jobconf.Input) (Text, error) {
	if settings.Raw {
		return Text{Reader: file, Splittable: true, verbatim: true}, nil
	}
	contents, err := filetype.Open(path, file)
	if err != nil {
		return Text{}, err
	}
	if format := filetype.BinaryFormat(contents.Head); format != nil {
		return Text{}, notText(format, contents.Codecs)
	}
	if bytes.HasPrefix(contents.Head, []byte("\xFF\xFE")) || bytes.HasPrefix(contents.Head, []byte("\xFE\xFF")) {
		return Text{Reader: transform.NewReader(contents, unicode.BOMOverride(transform.Nop))}, nil
	}
	plain := len(contents.Codecs) == 0
	namedBzip2 := compression.ForFile(path) == compression.Bzip2 &&
		slices.Equal(contents.Codecs, []*compression.Codec{compression.Bzip2})
	return Text{Reader: contents, Splittable: plain || namedBzip2, verbatim: plain}, nil
}

func notText(format *filetype.Format, codecs []*compression.Codec) error {
	subject := "the file"
	if len(codecs) > 0 {
		subject += ", inside its " + codecs[0].Name + " compression,"
	}
	return errcode.Invalid.Errorf("%s is %s, which cannot be read as lines; %s, or set %s=true to read its bytes",
		subject, format.Name, format.Remedy, jobconf.RawKey)
}

type bzip2Split struct {
	io.Reader
	blocks *compression.Bzip2Split
}

func (s bzip2Split) Owned() int64 { return s.blocks.Owned() }

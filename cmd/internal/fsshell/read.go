package fsshell

import (
	"io"
	"math"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/format/filetype"
	"github.com/tusk/tusk/internal/format/seqfile"
)

// headTailSize is the number of bytes that head and tail print.
const headTailSize = 1024

func (it item) open() (io.ReadSeekCloser, error) {
	switch {
	case it.info == nil:
		return nil, it.fail(errNotFound)
	case it.isDir():
		return nil, it.fail(errIsDir)
	}
	r, err := it.fs.Open(it.path)
	return r, it.fail(err)
}

// print copies r to standard output. A failure to write there ends the whole verb.
func (s *session) print(r io.Reader) (int64, error) {
	n, err := io.Copy(struct{ io.Writer }{s.out}, r)
	if err := s.out.Flush(); err != nil {
		return n, fatalError{err}
	}
	return n, err
}

// printFile copies a file to standard output through filter, which may for example decompress it.
func (s *session) printFile(it item, filter func(io.Reader) (io.Reader, error)) error {
	f, err := it.open()
	if err != nil {
		return err
	}
	defer f.Close()
	r, err := filter(f)
	if err == nil {
		_, err = s.print(r)
	}
	return it.fail(err)
}

func cat(s *session, operands []string) error {
	s.each(operands, func(it item) error {
		return s.printFile(it, func(r io.Reader) (io.Reader, error) { return r, nil })
	})
	return nil
}

func text(s *session, operands []string) error {
	s.each(operands, func(it item) error {
		return s.printFile(it, func(r io.Reader) (io.Reader, error) { return decode(it.path, r) })
	})
	return nil
}

// decode decompresses a file, and converts a SequenceFile to lines of text. It rejects any other binary
// format, unless the file was compressed: "hdfs text a.tar.gz | tar x" must work.
func decode(name string, raw io.Reader) (io.Reader, error) {
	contents, err := filetype.Open(name, raw)
	if err != nil {
		return nil, err
	}
	switch format := filetype.BinaryFormat(contents.Head); {
	case format == filetype.SequenceFile:
		return seqfile.NewTextReader(contents)
	case format != nil && len(contents.Codecs) == 0:
		return nil, shellError("Is " + format.Name + ", which text cannot decode; hdfs cat prints its bytes")
	}
	return contents, nil
}

func head(s *session, operands []string) error {
	it, err := s.target(operands[0])
	if err != nil {
		return err
	}
	return s.printFile(it, func(r io.Reader) (io.Reader, error) { return io.LimitReader(r, headTailSize), nil })
}

func tail(s *session, operands []string) error {
	everyMs, err := s.number("-s", 250)
	if err != nil {
		return err
	}
	it, err := s.target(operands[0])
	if err != nil {
		return err
	}
	offset, err := s.printFrom(it, func(size int64) int64 { return max(size-headTailSize, 0) })
	for err == nil && s.has("-f") {
		if err = backoff.Sleep(s.ctx, time.Duration(min(everyMs, math.MaxInt32))*time.Millisecond); err == nil {
			offset, err = s.printFrom(it, func(size int64) int64 { return min(offset, size) })
		}
	}
	return it.fail(err)
}

// printFrom prints a file from the offset that start picks to the end, and returns the offset reached. It
// takes the size from the open file rather than from stat, so that it includes bytes that a writer has only
// flushed.
func (s *session) printFrom(it item, start func(size int64) int64) (int64, error) {
	f, err := it.open()
	if err != nil {
		return 0, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	offset, err := f.Seek(start(size), io.SeekStart)
	if err != nil {
		return 0, err
	}
	n, err := s.print(f)
	return offset + n, err
}

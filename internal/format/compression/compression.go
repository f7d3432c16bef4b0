// Package compression reads and writes Hadoop's six compressed formats.
//
// A reader decodes any number of concatenated streams as one. Input that ends in the middle of a stream is an
// error, never io.EOF. Zeros and whitespace after a gzip, deflate or bzip2 stream are skipped.
package compression

import (
	"bufio"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// A Codec is one compression format, with its names and its encoder and decoder.
type Codec struct {
	Name, Suffix string
	class        string
	newDecoder   func() Decoder
	newEncoder   func() Encoder
}

// A Decoder decompresses the source given to its last Reset.
type Decoder interface {
	io.Reader
	Reset(src io.Reader) error
}

// An Encoder writes one stream for each Reset and Close. It never closes dst.
type Encoder interface {
	io.WriteCloser
	Reset(dst io.Writer)
}

// The codecs.
var (
	Gzip    = &Codec{"gzip", ".gz", "GzipCodec", newGzipDecoder, newGzipEncoder}
	Deflate = &Codec{"deflate", ".deflate", "DefaultCodec", newZlibDecoder, newZlibEncoder}
	Bzip2   = &Codec{"bzip2", ".bz2", "BZip2Codec", func() Decoder { return new(Bzip2Split) }, newBzip2Encoder}
	Zstd    = &Codec{"zstd", ".zst", "ZStandardCodec", newZstdDecoder, newZstdEncoder}
	Snappy  = &Codec{"snappy", ".snappy", "SnappyCodec", snappyBlocks.newDecoder, snappyBlocks.newEncoder}
	LZ4     = &Codec{"lz4", ".lz4", "Lz4Codec", lz4Blocks.newDecoder, lz4Blocks.newEncoder}

	codecs = []*Codec{Gzip, Deflate, Bzip2, Zstd, Snappy, LZ4}
)

// Names lists the codecs' names, for help text and error messages.
const Names = "gzip, deflate, bzip2, zstd, snappy or lz4"

const javaPackage = "org.apache.hadoop.io.compress."

// ForFile returns the codec that a file's suffix stands for, or nil.
func ForFile(name string) *Codec {
	for _, c := range codecs {
		if strings.EqualFold(path.Ext(name), c.Suffix) {
			return c
		}
	}
	return nil
}

// Named returns the codec with the given Tusk name (gzip) or Hadoop class name (GzipCodec), or nil.
func Named(name string) *Codec {
	name = strings.TrimPrefix(name, javaPackage)
	for _, c := range codecs {
		if strings.EqualFold(name, c.Name) || strings.EqualFold(name, c.class) || strings.EqualFold(name, c.Name+"Codec") {
			return c
		}
	}
	return nil
}

// Class returns the name of Hadoop's class for the codec.
func (c *Codec) Class() string { return javaPackage + c.class }

// NewDecoder returns a Decoder, which must be reset before use.
func (c *Codec) NewDecoder() Decoder { return c.newDecoder() }

// NewEncoder returns an Encoder, which must be reset before use.
func (c *Codec) NewEncoder() Encoder { return c.newEncoder() }

const bufferSize = 64 << 10

// NewReader returns a reader of the decompressed contents of src. An empty src is valid, and has no contents.
func (c *Codec) NewReader(src io.Reader) (io.Reader, error) {
	r := bufio.NewReaderSize(src, bufferSize)
	if _, err := r.Peek(1); errors.Is(err, io.EOF) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	d := c.newDecoder()
	return d, unexpectedEOF(d.Reset(r))
}

// unexpectedEOF converts io.EOF to io.ErrUnexpectedEOF, for places where the input must not end.
func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func newGzipEncoder() Encoder { return gzip.NewWriter(nil) }
func newZlibEncoder() Encoder { return zlib.NewWriter(nil) }

type bzip2Encoder struct{ *bzip2.Writer }

// The codec libraries' constructors fail only on bad options, so the functions below ignore their
// errors.

func newBzip2Encoder() Encoder {
	w, _ := bzip2.NewWriter(nil, nil)
	return bzip2Encoder{w}
}

func (e bzip2Encoder) Reset(dst io.Writer) { _ = e.Writer.Reset(dst) }

// The zstd decoder and encoder use a concurrency of one: a task has one core, and at that setting they start
// no goroutines.
func newZstdDecoder() Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	return d
}

func newZstdEncoder() Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	return e
}

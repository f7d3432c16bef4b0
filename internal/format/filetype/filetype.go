// Package filetype finds out what a file holds from its first bytes, and removes its compression. Jobs and
// "hdfs text" both read through it, so they agree about every file.
//
// The content decides the codec. A file's name matters only if no codec is recognized: a name such as x.gz then
// makes reading fail, because the file is damaged or is not the one that was meant. Only signatures are recognized;
// a character set is never guessed.
package filetype

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/compression"
)

// maxCodecs limits nested compression, because a file can be crafted to decompress to itself.
const maxCodecs = 4

var errTooManyCodecs = errcode.Limit.Errorf("the file is compressed more than %d times; decompress it first", maxCodecs)

// Contents reads a file's decompressed bytes.
type Contents struct {
	io.Reader
	// Codecs are the compressions that Reader removes, the outermost first.
	Codecs []*compression.Codec
	// Head is the start of what Reader yields: at least compression.HeadSize bytes, or all the contents if
	// they are shorter.
	Head []byte
}

// Open returns the contents of the file that src reads from its start.
func Open(name string, src io.Reader) (Contents, error) {
	var codecs []*compression.Codec
	for named := compression.ForFile(name); ; named = nil {
		codec, head, err := compression.Detect(src)
		if err != nil {
			return Contents{}, err
		}
		src = io.MultiReader(bytes.NewReader(head), src)
		if codec == nil && BinaryFormat(head) == nil {
			codec = named
		}
		if codec == nil {
			return Contents{Reader: src, Codecs: codecs, Head: head}, nil
		}
		if codecs = append(codecs, codec); len(codecs) > maxCodecs {
			return Contents{}, errTooManyCodecs
		}
		if src, err = decompress(codec, src); err != nil {
			return Contents{}, err
		}
	}
}

// OpenIfNamed removes one layer of compression, and only if the file's name ends in a codec's suffix. It is
// for callers that want raw bytes, to whom a file such as x.tgz or x.svgz may be a format of its own.
func OpenIfNamed(name string, src io.Reader) (io.Reader, error) {
	named := compression.ForFile(name)
	if named == nil {
		return src, nil
	}
	codec, head, err := compression.Detect(src)
	if err != nil {
		return nil, err
	}
	return decompress(cmp.Or(codec, named), io.MultiReader(bytes.NewReader(head), src))
}

func decompress(codec *compression.Codec, src io.Reader) (io.Reader, error) {
	plain, err := codec.NewReader(src)
	if err != nil {
		return nil, explain(codec, err)
	}
	return ExplainErrors(codec, plain), nil
}

// ExplainErrors wraps a decoder, so that its errors say that a compressed file is at fault.
func ExplainErrors(codec *compression.Codec, decoder io.Reader) io.Reader {
	return explainingReader{codec, decoder}
}

type explainingReader struct {
	codec   *compression.Codec
	decoder io.Reader
}

func (r explainingReader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	return n, explain(r.codec, err)
}

// explain rewrites a decoder's error to say that the compressed file is corrupt. It returns unchanged an
// error from the decoder's source: the file system, or an outer decoder.
func explain(codec *compression.Codec, err error) error {
	_, unread := errors.AsType[*fs.PathError](err)
	if err == nil || unread || errors.Is(err, io.EOF) || errors.Is(err, errcode.Corrupt) {
		return err
	}
	return errcode.Corrupt.Errorf("the file is truncated, damaged, or not %s throughout: %v", codec.Name, err)
}

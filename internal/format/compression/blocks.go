package compression

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// A blockFormat is Snappy or LZ4 in Hadoop's framing, with big-endian numbers:
//
//	stream: blocks
//	block:  length of its contents (4) | chunks that add up to it
//	chunk:  length (4) | compressed bytes
//
// The standalone snappy and lz4 tools write different framings, which the decoder also reads.
type blockFormat struct {
	bound  func(n int) int
	encode func(dst, src []byte) ([]byte, error)
	decode func(dst, src []byte) ([]byte, error) // decompresses one chunk; fails if dst is too short

	frameMagics []string // magic numbers of the standalone framings, four bytes each
	frames      func(io.Reader) io.Reader
}

const (
	// chunkSize is the most input in a written chunk. The result fits Hadoop's 256 KiB buffer even if the
	// data is incompressible.
	chunkSize = 128 << 10
	maxChunk  = 64 << 20
)

var errBlock = fmt.Errorf("a chunk's length is wrong, or past the limit of %d bytes", maxChunk)

var snappyBlocks = &blockFormat{
	bound:  s2.MaxEncodedLen,
	encode: func(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil },
	decode: func(dst, src []byte) ([]byte, error) {
		if n, err := s2.DecodedLen(src); err != nil || n > len(dst) {
			return nil, errBlock
		}
		return s2.Decode(dst, src)
	},
	frameMagics: []string{"\xff\x06\x00\x00"},
	frames:      func(r io.Reader) io.Reader { return s2.NewReader(r) },
}

var lz4Blocks = &blockFormat{
	bound: lz4.CompressBlockBound,
	encode: func(dst, src []byte) ([]byte, error) {
		n, err := lz4.CompressBlock(src, dst, nil)
		return dst[:n], err
	},
	decode: func(dst, src []byte) ([]byte, error) {
		n, err := lz4.UncompressBlock(src, dst)
		return dst[:n], err
	},
	frameMagics: []string{"\x04\x22\x4d\x18", "\x02\x21\x4c\x18"}, // the second is the legacy format of "lz4 -l"
	frames:      func(r io.Reader) io.Reader { return lz4.NewReader(r) },
}

func (f *blockFormat) newDecoder() Decoder { return &blockDecoder{format: f} }
func (f *blockFormat) newEncoder() Encoder { return &blockEncoder{format: f} }

func resize(b []byte, n int) []byte { return slices.Grow(b[:0], n)[:n] }

type blockDecoder struct {
	format *blockFormat
	src    bufio.Reader
	frames io.Reader // decodes the standalone snappy or lz4 framing; nil if the source is in Hadoop's framing

	left               int // uncompressed bytes of the current block that remain
	chunk, plain, rest []byte
}

func (d *blockDecoder) Reset(src io.Reader) error {
	d.src.Reset(src)
	d.frames, d.left, d.rest = nil, 0, nil
	magic, err := d.src.Peek(len(d.format.frameMagics[0]))
	if hasPrefix(magic, d.format.frameMagics...) {
		d.frames = d.format.frames(&d.src)
	}
	return err
}

func (d *blockDecoder) Read(p []byte) (int, error) {
	if d.frames != nil {
		return d.frames.Read(p)
	}
	for len(d.rest) == 0 {
		var err error
		if d.left == 0 {
			d.left, err = d.length()
		} else {
			err = unexpectedEOF(d.nextChunk())
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

func (d *blockDecoder) length() (int, error) {
	d.chunk = resize(d.chunk, 4)
	if _, err := io.ReadFull(&d.src, d.chunk); err != nil {
		return 0, err
	}
	return int(binary.BigEndian.Uint32(d.chunk)), nil
}

func (d *blockDecoder) nextChunk() error {
	n, err := d.length()
	if err != nil {
		return err
	}
	if n == 0 || n > maxChunk {
		return errBlock
	}
	d.chunk = resize(d.chunk, n)
	if _, err := io.ReadFull(&d.src, d.chunk); err != nil {
		return err
	}
	d.plain = resize(d.plain, min(d.left, maxChunk))
	d.rest, err = d.format.decode(slices.Clip(d.plain), d.chunk)
	d.left -= len(d.rest)
	return err
}

type blockEncoder struct {
	format       *blockFormat
	dst          io.Writer
	plain        bytes.Buffer
	chunk, block []byte
	wrote        bool
}

func (e *blockEncoder) Reset(dst io.Writer) {
	e.dst, e.wrote = dst, false
	e.plain.Reset()
}

func (e *blockEncoder) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, chunkSize) {
		if e.plain.Write(piece); e.plain.Len() >= chunkSize {
			if err := e.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// flush writes one block that holds one chunk. For an empty stream it writes a block with no chunk, as Hadoop
// does.
func (e *blockEncoder) flush() error {
	plain := e.plain.Next(chunkSize)
	e.block, e.wrote = binary.BigEndian.AppendUint32(e.block[:0], uint32(len(plain))), true
	if len(plain) > 0 {
		e.chunk = resize(e.chunk, e.format.bound(len(plain)))
		chunk, err := e.format.encode(e.chunk, plain)
		if err != nil {
			return err
		}
		e.block = append(binary.BigEndian.AppendUint32(e.block, uint32(len(chunk))), chunk...)
	}
	_, err := e.dst.Write(e.block)
	return err
}

func (e *blockEncoder) Close() error {
	if e.plain.Len() == 0 && e.wrote {
		return nil
	}
	return e.flush()
}

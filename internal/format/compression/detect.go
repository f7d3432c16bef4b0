package compression

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/klauspost/compress/zlib"
)

const (
	// HeadSize is the minimum number of bytes that Detect reads, unless the file is shorter.
	HeadSize = 512
	// maxTrial bounds the bytes that Detect reads and produces when it tests for Snappy or LZ4 by
	// decoding a file's first chunk. Hadoop's chunks hold 256 KiB by default.
	maxTrial = 4 << 20
)

// Detect returns the codec that a file is compressed with, or nil, judging by content alone. It also returns the
// bytes that it read from src, which the caller must put back in front of the rest.
//
// Text is not mistaken for a compressed file: every test below needs bytes that text does not have.
func Detect(src io.Reader) (codec *Codec, head []byte, err error) {
	if head, err = extend(nil, src, HeadSize); err != nil {
		return nil, nil, err
	}
	if codec = byMagicNumber(head); codec != nil {
		return codec, head, nil
	}
	if isZlib(head) {
		return Deflate, head, nil
	}
	if string(head) == emptyHadoopStream {
		return Snappy, head, nil // an empty LZ4 stream has the same bytes, so either codec will do
	}
	chunk, ok := findFirstChunk(head)
	if !ok {
		return nil, head, nil
	}
	if head, err = extend(head, src, chunk.end); err != nil {
		return nil, nil, err
	}
	return chunk.codec(head), head, nil
}

// extend reads from src until head has size bytes, or src ends.
func extend(head []byte, src io.Reader, size int) ([]byte, error) {
	buf := bytes.NewBuffer(head)
	_, err := buf.ReadFrom(io.LimitReader(src, int64(size-len(head))))
	return buf.Bytes(), err
}

func hasPrefix(head []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) })
}

func byMagicNumber(head []byte) *Codec {
	switch {
	case hasPrefix(head, "\x1f\x8b\x08"):
		return Gzip
	case isBzip2(head):
		return Bzip2
	case hasPrefix(head, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"): // pzstd starts with a skippable frame
		return Zstd
	case hasPrefix(head, snappyBlocks.frameMagics...):
		return Snappy
	case hasPrefix(head, lz4Blocks.frameMagics...):
		return LZ4
	}
	return nil
}

// isBzip2 reports whether head starts a bzip2 file. The magic numbers, "BZh91AY&SY", could be text,
// so it looks further. After them come a 4-byte CRC, a flag bit and a 24-bit index into the block,
// whose top bits make a byte that is not printable.
func isBzip2(head []byte) bool {
	const indexAt = 14
	if len(head) < indexAt || !hasPrefix(head, "BZh") || head[3] < '1' || head[3] > '9' {
		return false
	}
	mark := binary.BigEndian.Uint64(head[4:]) >> (64 - markBits)
	return mark == trailerMark || mark == blockMark && len(head) > indexAt && head[indexAt]&0x7f <= maxBlock>>17
}

// isZlib reports whether head starts a zlib stream. It tries to decode head, because zlib's
// two-byte header can be text, such as "x^".
func isZlib(head []byte) bool {
	const deflateMethod, headerCheck = 8, 31
	if len(head) < 2 || head[0]&0x0f != deflateMethod || binary.BigEndian.Uint16(head)%headerCheck != 0 {
		return false
	}
	stream, err := zlib.NewReader(bytes.NewReader(head))
	if err == nil {
		_, err = io.Copy(io.Discard, stream)
	}
	// A zlib stream that ends within head has passed its checksum. A longer one has only decoded
	// without error so far, as repetitive text can too, so it also must not be valid UTF-8.
	return err == nil || errors.Is(err, io.ErrUnexpectedEOF) && len(head) == HeadSize && !isUTF8(head)
}

// isUTF8 is utf8.Valid for bytes that may end within a character.
func isUTF8(head []byte) bool {
	for cut := range utf8.UTFMax {
		if utf8.Valid(head[:len(head)-cut]) {
			return true
		}
	}
	return false
}

const emptyHadoopStream = "\x00\x00\x00\x00"

// A firstChunk locates a file's first compressed chunk, supposing that the file is Snappy or LZ4 in
// Hadoop's framing (see blockFormat). That framing has no magic number, so it is detected by trying
// to decode the chunk.
type firstChunk struct {
	start, end int
	blockSize  int64 // the block's uncompressed size
}

func findFirstChunk(head []byte) (_ firstChunk, ok bool) {
	const lengths = 8 // the block's length and the chunk's, 4 bytes each
	at := 0
	for hasPrefix(head[at:], emptyHadoopStream) {
		at += len(emptyHadoopStream)
	}
	if len(head) <= at+lengths {
		return firstChunk{}, false
	}
	block, chunk := binary.BigEndian.Uint32(head[at:]), binary.BigEndian.Uint32(head[at+4:])
	start := at + lengths
	return firstChunk{start, start + int(chunk), int64(block)}, 0 < chunk && chunk <= maxTrial
}

func (c firstChunk) codec(head []byte) *Codec {
	if c.end > len(head) {
		return nil
	}
	decodes := func(format *blockFormat) bool {
		plain, err := format.decode(make([]byte, min(c.blockSize, maxTrial)), head[c.start:c.end])
		// The chunk must fill its block, or else be large: a block has several chunks only if it exceeds the
		// writer's buffer, so its first chunk is never tiny.
		return err == nil && (int64(len(plain)) == c.blockSize || len(plain) >= HeadSize)
	}
	switch {
	case decodes(snappyBlocks):
		return Snappy
	case decodes(lz4Blocks):
		return LZ4
	}
	return nil
}

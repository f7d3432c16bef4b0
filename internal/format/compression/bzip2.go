package compression

import (
	"errors"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
)

// A bzip2 stream is "BZh" and a digit, then blocks and a trailer. The blocks and the trailer are not
// byte-aligned. Each starts with a 48-bit mark (its magic number) and a 32-bit CRC.
const (
	streamMark  = 'B'<<16 | 'Z'<<8 | 'h'
	blockMark   = 0x314159265359
	trailerMark = 0x177245385090
	markBits    = 48
)

var errBzip2 = errors.New("a bzip2 block is damaged or cut short")

// A Bzip2Split decodes a bzip2 file from the first block that starts in a given byte range (the split) to the
// end of the file.
//
// The first block is found by searching for the block mark, and confirmed by its CRC. A corrupt first block
// cannot be told from a chance occurrence of the mark, and is skipped. The reader of the previous split
// reports that corruption, provided that it reads past its own last block.
//
// Tusk has its own decoder because no library can start in mid-file, or read the randomised blocks that
// Hadoop still writes for repetitive data.
type Bzip2Split struct {
	in    bitReader
	left  int64 // compressed bytes from the start of the buffer in.window to the end of the split
	state bzip2State
	// whole is set if the current stream has been read from its start, so that sum, the combined CRC of the
	// blocks read, can be compared with the trailer's.
	whole bool
	sum   uint32

	block     bzip2Block
	rest      []byte
	delivered int64
	owned     int64
}

// A bzip2State says what the decoder expects next.
type bzip2State int

const (
	anywhere bzip2State = iota
	beforeStream
	beforeMark
	afterStream
)

// NewBzip2Split returns a reader of the split [start, end). src must be positioned at start.
func NewBzip2Split(src io.Reader, start, end int64) *Bzip2Split {
	s := &Bzip2Split{in: bitReader{src: src}, left: end - start, owned: math.MaxInt64}
	if start == 0 {
		s.state = beforeStream
	}
	return s
}

// Reset makes s decode the whole of another file, reusing its buffers.
func (s *Bzip2Split) Reset(src io.Reader) error {
	*s = Bzip2Split{
		in:    bitReader{src: src, window: s.in.window[:0]},
		left:  math.MaxInt64,
		state: beforeStream,
		block: s.block,
		owned: math.MaxInt64,
	}
	return nil
}

// Owned returns how many decoded bytes come from blocks that start within the split. It returns math.MaxInt64
// until a Read has reached a block past the split.
func (s *Bzip2Split) Owned() int64 { return s.owned }

func (s *Bzip2Split) Read(p []byte) (int, error) {
	for len(s.rest) == 0 {
		if err := s.advance(); err != nil {
			if s.in.err != nil && !errors.Is(s.in.err, io.EOF) {
				err = s.in.err
			}
			return 0, err
		}
	}
	n := copy(p, s.rest)
	s.rest, s.delivered = s.rest[n:], s.delivered+int64(n)
	return n, nil
}

// advance consumes one stream header, block, trailer or byte of padding, or continues the search for the
// first block.
func (s *Bzip2Split) advance() error {
	in := &s.in
	s.left -= int64(in.trim())
	switch s.state {
	case anywhere:
		return s.search()
	case afterStream:
		if in.have(8) && isPadding(byte(in.peek(8))) {
			in.read(8)
		} else {
			s.state = beforeStream
		}
		return nil
	case beforeStream:
		if !in.have(1) {
			return io.EOF
		}
		if mark, level := in.read(24), in.read(8); mark != streamMark || level < '1' || level > '9' {
			return errors.New("the header of a bzip2 stream is missing")
		}
		s.state, s.whole, s.sum = beforeMark, true, 0
		return nil
	}
	if in.peek(markBits) == blockMark {
		return s.readBlock()
	}
	if mark, sum := in.read(markBits), in.read(32); mark != trailerMark || in.short || s.whole && uint32(sum) != s.sum {
		return errBzip2
	}
	s.state, in.pos = afterStream, (in.pos+7)&^7
	return nil
}

func (s *Bzip2Split) search() error {
	in := &s.in
	for range 8 * bufferSize {
		start := in.pos
		if !in.have(markBits) {
			return io.EOF
		}
		if in.peek(markBits) == blockMark && s.readBlock() == nil {
			s.state = beforeMark
			break
		}
		in.pos, in.short = start+1, false
	}
	return nil
}

func (s *Bzip2Split) readBlock() error {
	inRange := int64(s.in.pos/8) < s.left
	s.in.read(markBits)
	sum := uint32(s.in.read(32))
	text, ok := s.block.decode(&s.in)
	if !ok || bzip2Sum(text) != sum {
		return errBzip2
	}
	if s.rest, s.sum = text, bits.RotateLeft32(s.sum, 1)^sum; !inRange {
		s.owned = min(s.owned, s.delivered)
	}
	return nil
}

// bzip2Sum computes bzip2's CRC, which is CRC-32 with each byte's bits taken most significant first.
func bzip2Sum(text []byte) uint32 {
	sum := ^uint32(0)
	for _, c := range text {
		sum = sum<<8 ^ bzip2Table[byte(sum>>24)^c]
	}
	return ^sum
}

var bzip2Table = func() (table [256]uint32) {
	for i := range table {
		table[i] = bits.Reverse32(crc32.IEEETable[bits.Reverse8(byte(i))])
	}
	return table
}()

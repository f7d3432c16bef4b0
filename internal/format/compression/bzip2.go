package compression

import (
	"errors"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
)

// A bzip2 stream is "BZh" and a digit, then blocks and a trailer. Each of those
// starts at any bit, with a 48-bit mark and a 32-bit CRC.
const (
	streamMark  = 'B'<<16 | 'Z'<<8 | 'h'
	blockMark   = 0x314159265359
	trailerMark = 0x177245385090
	markBits    = 48
)

var errBzip2 = errors.New("a bzip2 block is damaged or cut short")

// A Bzip2Split decodes a bzip2 file from the first block that starts in a range
// of bytes, to the end of the file.
//
// That block is found by its mark, and confirmed by its CRC. If it is damaged it
// is passed over like a false mark; the reader of the range before meets it,
// provided that it reads on past its own blocks.
//
// The decoder is our own because no library starts in mid-file, or reads the
// randomised blocks that Hadoop still writes for repetitive data.
type Bzip2Split struct {
	in   bitReader
	left int64 // bytes from the start of in's window to the end of the range
	at   bzip2Place
	// whole is set if the current stream has been read from its start, so that sum
	// covers all its blocks.
	whole bool
	sum   uint32

	block     bzip2Block
	rest      []byte
	delivered int64
	owned     int64
}

type bzip2Place int

const (
	anywhere bzip2Place = iota
	beforeStream
	beforeMark
	afterStream
)

// NewBzip2Split returns a reader of the range [start, end). src yields the file
// from start on.
func NewBzip2Split(src io.Reader, start, end int64) *Bzip2Split {
	s := &Bzip2Split{in: bitReader{src: src}, left: end - start, owned: math.MaxInt64}
	if start == 0 {
		s.at = beforeStream
	}
	return s
}

// Reset turns to the whole of another file.
func (s *Bzip2Split) Reset(src io.Reader) error {
	*s = Bzip2Split{in: bitReader{src: src, window: s.in.window[:0]}, left: math.MaxInt64, at: beforeStream, block: s.block, owned: math.MaxInt64}
	return nil
}

// Owned returns how many decoded bytes come from blocks that start within the
// range. It is math.MaxInt64 until a Read has gone past them.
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

// advance moves past one header, block, trailer or byte of padding, or nearer to the first block.
func (s *Bzip2Split) advance() error {
	in := &s.in
	s.left -= int64(in.trim())
	switch s.at {
	case anywhere:
		return s.search()
	case afterStream:
		if in.have(8) && isPadding(byte(in.peek(8))) {
			in.read(8)
		} else {
			s.at = beforeStream
		}
		return nil
	case beforeStream:
		if !in.have(1) {
			return io.EOF
		}
		if mark, level := in.read(24), in.read(8); mark != streamMark || level < '1' || level > '9' {
			return errors.New("the header of a bzip2 stream is missing")
		}
		s.at, s.whole, s.sum = beforeMark, true, 0
		return nil
	}
	if in.peek(markBits) == blockMark {
		return s.readBlock()
	}
	if mark, sum := in.read(markBits), in.read(32); mark != trailerMark || in.short || s.whole && uint32(sum) != s.sum {
		return errBzip2
	}
	s.at, in.pos = afterStream, (in.pos+7)&^7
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
			s.at = beforeMark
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

// bzip2Sum is CRC-32 with the bits of each byte taken from the top.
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

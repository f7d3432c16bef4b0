package compression

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

// A bzip2 stream is "BZh" and a digit, then blocks and a trailer. Each of those
// starts at any bit, with a 48-bit mark and a 32-bit CRC.
const (
	blockMark   = 0x314159265359
	trailerMark = 0x177245385090
	markBits    = 48
	crcBits     = 32
	headerBits  = 32

	// maxBlockBits is above what the largest block can take.
	maxBlockBits = 8 * (3 << 20)
	// maxFalseMarks is how often the bits of one block may look like a mark.
	maxFalseMarks = 3
)

var errBzip2 = errors.New("a bzip2 block is damaged or cut short")

// A Bzip2Split decodes a bzip2 file from the first block that starts in a range
// of bytes, to the end of the file.
//
// Blocks are found by their marks, and confirmed by their CRCs. A damaged block
// at the start of the range is passed over like a false mark; the reader of the
// range before meets it, provided that it reads on past its own blocks.
type Bzip2Split struct {
	src    io.Reader
	srcErr error
	window []byte
	pos    int   // in bits, within window
	left   int64 // bytes from the start of window to the end of the range
	synced bool  // pos is known to be at a mark or a header

	stream    []byte
	block     bytes.Buffer
	delivered int64
	owned     int64
}

// NewBzip2Split returns a reader of the range [start, end). src yields the file
// from start on.
func NewBzip2Split(src io.Reader, start, end int64) *Bzip2Split {
	return &Bzip2Split{src: src, left: end - start, synced: start == 0, owned: math.MaxInt64}
}

// Owned returns how many decoded bytes come from blocks that start within the
// range. It is math.MaxInt64 until a Read has gone past them.
func (s *Bzip2Split) Owned() int64 { return s.owned }

func (s *Bzip2Split) Read(p []byte) (int, error) {
	for s.block.Len() == 0 {
		if err := s.advance(); err != nil {
			if !errors.Is(s.srcErr, io.EOF) && s.srcErr != nil {
				err = s.srcErr
			}
			return 0, err
		}
	}
	n, _ := s.block.Read(p)
	s.delivered += int64(n)
	return n, nil
}

// advance moves past one header, trailer, block or false mark.
func (s *Bzip2Split) advance() error {
	s.window, s.left, s.pos = s.window[s.pos/8:], s.left-int64(s.pos/8), s.pos%8
	if !s.synced {
		mark, ok := s.findMark(s.pos)
		if !ok && s.srcErr != nil {
			return io.EOF
		}
		if s.pos = mark; !ok || s.bits(mark, markBits) != blockMark || s.decodeBlock() != nil {
			s.pos++
		}
		return nil
	}
	switch {
	case !s.have(s.pos + 1):
		return io.EOF // a block is always followed by a mark, so this is after a trailer
	case !s.have(s.pos + markBits + crcBits):
		return errBzip2
	case s.bits(s.pos, markBits) == blockMark:
		return s.decodeBlock()
	case s.bits(s.pos, markBits) == trailerMark:
		s.pos = (s.pos + markBits + crcBits + 7) &^ 7
	case bytes.HasPrefix(s.window, []byte("BZh")) && s.have(s.pos+headerBits+markBits):
		s.pos += headerBits
	default:
		return errBzip2
	}
	return nil
}

// decodeBlock decodes the block at pos, and moves past it.
func (s *Bzip2Split) decodeBlock() error {
	end := s.pos
	for range 1 + maxFalseMarks {
		var ok bool
		if end, ok = s.findMark(end + 1); !ok || end-s.pos > maxBlockBits {
			break
		}
		if end < s.pos+markBits+crcBits {
			continue
		}
		if _, err := s.block.ReadFrom(bzip2.NewReader(bytes.NewReader(s.wrap(s.pos, end)))); err != nil {
			s.block.Reset()
			continue
		}
		if int64(s.pos/8) >= s.left {
			s.owned = min(s.owned, s.delivered)
		}
		s.pos, s.synced = end, true
		return nil
	}
	return errBzip2
}

// wrap returns a stream of the one block in [from, to), whose CRC is then the
// stream's too.
func (s *Bzip2Split) wrap(from, to int) []byte {
	out := append(s.stream[:0], "BZh9"...)
	crc := s.bits(from+markBits, crcBits)
	for ; from+8 <= to; from += 8 {
		out = append(out, byte(s.bits(from, 8)))
	}
	odd := to - from
	head := s.bits(from, odd)<<markBits | trailerMark
	spare := 64 - odd - markBits // the bits of the CRC that fit beside head
	out = binary.BigEndian.AppendUint64(out, head<<spare|crc>>(crcBits-spare))
	out = binary.BigEndian.AppendUint32(out, uint32(crc<<spare))
	s.stream = out[:len(out)-4+(crcBits-spare+7)/8]
	return s.stream
}

// findMark returns the first mark of either kind at or after from or, failing
// that, the last place that it tried.
func (s *Bzip2Split) findMark(from int) (at int, ok bool) {
	for at = from; at < from+maxBlockBits && s.have(at+markBits); at++ {
		if mark := s.bits(at, markBits); mark == blockMark || mark == trailerMark {
			return at, true
		}
	}
	return max(at-1, 0), false
}

// bits returns up to 56 bits of the window.
func (s *Bzip2Split) bits(at, n int) uint64 {
	return binary.BigEndian.Uint64(s.window[at/8:at/8+8]) << (at % 8) >> (64 - n)
}

// have reports whether the window holds so many bits, reading more if need be.
func (s *Bzip2Split) have(bits int) bool { return bits <= 8*len(s.window) || s.fill(bits) }

func (s *Bzip2Split) fill(bits int) bool {
	for bits > 8*len(s.window) && s.srcErr == nil {
		const slack = 8 // for the loads in bits
		s.window = slices.Grow(s.window, bufferSize+slack)
		var n int
		n, s.srcErr = s.src.Read(s.window[len(s.window):][:bufferSize])
		s.window = s.window[:len(s.window)+n]
	}
	return bits <= 8*len(s.window)
}

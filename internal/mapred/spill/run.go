// Package spill stores runs of records in key order, merges any number of
// them in bounded memory, and groups the result by key.
//
// A run is a sequence of frames, each of which holds whole records:
//
//	frame:  length of records (4) | CRC32C of records (4) | records
//	record: key length (uvarint) | value length (uvarint) | key | value
//
// Fixed-size numbers are big-endian. If the top bit of a frame's length is set,
// its records are compressed by Snappy, and both numbers describe that. A run
// has no header: the file or the protocol that holds it gives its version and
// length. No record is handed out before its frame has been verified.
package spill

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tusk/tusk/internal/base/errcode"
)

// MaxRecord is the most bytes in a key and its value together.
const MaxRecord = 256 << 20

const (
	headerSize = 8
	frameSize  = 64 << 10 // a frame ends with the record that takes it past this
	maxFrame   = frameSize + MaxRecord + 2*binary.MaxVarintLen32
	packedBit  = 1 << 31
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Run locates a run in a local file.
type Run struct {
	Path           string
	Offset, Length int64
}

// Verify reads the whole run, and checks it.
func (r Run) Verify() error {
	f, err := os.Open(r.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	return Copy(io.Discard, io.NewSectionReader(f, r.Offset, r.Length), r.Length)
}

// AppendRecord appends the encoding of a record to dst.
func AppendRecord(dst, key, value []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(key)))
	dst = binary.AppendUvarint(dst, uint64(len(value)))
	return append(append(dst, key...), value...)
}

// CutRecord decodes the record that AppendRecord put at the start of b.
func CutRecord(b []byte) (key, value, rest []byte) {
	k, v, n := uint64(b[0]), uint64(b[1]), 2
	if k|v >= 0x80 {
		var m int
		k, n = binary.Uvarint(b)
		v, m = binary.Uvarint(b[n:])
		n += m
	}
	b = b[n:]
	return b[:k], b[k : k+v], b[k+v:]
}

// A Writer writes runs, one after another. After an error it drops records,
// and EndRun returns that error.
type Writer struct {
	// Compress trades processor time for disk and network.
	Compress bool

	dst           io.Writer
	frame, packed []byte
	length        int64
	records       int64
	err           error
}

// NewWriter returns a Writer that hands dst one frame at a time.
func NewWriter(dst io.Writer) *Writer {
	return &Writer{dst: dst, frame: make([]byte, headerSize, 2*frameSize)}
}

// Add appends a record, whose key must not sort before the last one's.
func (w *Writer) Add(key, value []byte) {
	if size := len(key) + len(value); size > MaxRecord {
		w.err = errcode.Limit.Errorf("the record with key %.40q takes %d bytes, and the limit is %d", string(key), size, MaxRecord)
		return
	}
	w.records++
	if w.frame = AppendRecord(w.frame, key, value); len(w.frame) >= frameSize {
		w.flush()
	}
}

func (w *Writer) flush() {
	if len(w.frame) > headerSize && w.err == nil {
		frame, flag := w.pack()
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-headerSize)|flag)
		binary.BigEndian.PutUint32(frame[4:], checksum(frame))
		_, w.err = w.dst.Write(frame)
		w.length += int64(len(frame))
	}
	w.frame = w.frame[:headerSize]
}

// pack returns the frame, compressed if that is wanted and makes it smaller.
func (w *Writer) pack() (frame []byte, flag uint32) {
	if w.Compress {
		records := w.frame[headerSize:]
		w.packed = slices.Grow(w.packed[:0], headerSize+s2.MaxEncodedLen(len(records)))
		if n := len(s2.EncodeSnappy(w.packed[headerSize:cap(w.packed)], records)); n < len(records) {
			return w.packed[:headerSize+n], packedBit
		}
	}
	return w.frame, 0
}

// EndRun writes out the current run and returns its length.
func (w *Writer) EndRun() (int64, error) {
	w.flush()
	length := w.length
	w.length = 0
	return length, w.err
}

// Records returns the number of records in all runs so far.
func (w *Writer) Records() int64 { return w.records }

// frames reads the frames of one run.
type frames struct {
	src           io.Reader
	left          int64
	buf, unpacked []byte
}

// records returns the records of the next frame, or nil after the last.
func (f *frames) records() ([]byte, error) {
	frame, err := f.next()
	switch {
	case frame == nil:
		return nil, err
	case binary.BigEndian.Uint32(frame)&packedBit == 0:
		return frame[headerSize:], nil
	}
	f.unpacked, err = s2.Decode(f.unpacked[:cap(f.unpacked)], frame[headerSize:])
	return f.unpacked, err
}

// checksum covers the one bit of the header whose damage would go unseen.
func checksum(frame []byte) uint32 {
	return crc32.Update(binary.BigEndian.Uint32(frame)&packedBit, castagnoli, frame[headerSize:])
}

// next returns a verified frame, header and all, or nil after the last.
func (f *frames) next() ([]byte, error) {
	if f.left == 0 {
		return nil, nil
	}
	f.buf = f.buf[:0]
	if err := f.read(headerSize); err != nil {
		return nil, err
	}
	if err := f.read(int64(binary.BigEndian.Uint32(f.buf) &^ packedBit)); err != nil {
		return nil, err
	}
	if checksum(f.buf) != binary.BigEndian.Uint32(f.buf[4:]) {
		return nil, errcode.Corrupt.Errorf("a frame of map output fails its checksum")
	}
	return f.buf, nil
}

func (f *frames) read(n int64) error {
	// An empty frame is never written: it is what zeroed bytes look like.
	if n == 0 || n > min(f.left, maxFrame) {
		return errcode.Corrupt.Errorf("a frame of map output has an impossible length")
	}
	have := len(f.buf)
	f.buf = slices.Grow(f.buf, int(n))[:have+int(n)]
	f.left -= n
	_, err := io.ReadFull(f.src, f.buf[have:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errcode.Corrupt.Errorf("map output ends early")
	}
	return err
}

// Copy copies a run of the given length, and verifies it on the way.
func Copy(dst io.Writer, src io.Reader, length int64) error {
	in := frames{src: src, left: length}
	for {
		frame, err := in.next()
		if frame == nil {
			return err
		}
		if _, err := dst.Write(frame); err != nil {
			return err
		}
	}
}

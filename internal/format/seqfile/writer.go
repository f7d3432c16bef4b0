// Package seqfile reads and writes Hadoop's SequenceFiles, of version 6.
//
//	header: "SEQ" | 6 | key class | value class | compressed (1) | in blocks (1) |
//	        codec class, if compressed | count (4) and pairs of metadata | marker (16)
//	record: length of key and value (4) | length of key (4) | key | value
//	sync:   -1 (4) | marker (16)
//	block:  sync | count (vint) | key lengths | keys | value lengths | values
//
// Numbers are big-endian, and strings start with their length as a vint. The
// body is either records, with a sync at intervals, or blocks. Record compression compresses each value.
// Block compression compresses each of a block's four parts, and stores it as a string.
package seqfile

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"io"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/compression"
	"github.com/tusk/tusk/internal/format/writable"
)

// magic starts every SequenceFile that can be read.
const magic = "SEQ\x06"

const (
	syncEscape = "\xff\xff\xff\xff"
	markerSize = 16
	syncEvery  = 100 << 10
	blockSize  = 1_000_000
	// maxPart limits the size of a record, and of each of a compressed block's four parts: the keys, the values, and the
	// lengths of each.
	maxPart = 256 << 20
)

// The four parts of a block in a block-compressed SequenceFile.
const (
	keyLengths = iota
	keys
	valueLengths
	values
	blockParts
)

// A Header describes a file's key and value classes and its compression.
type Header struct {
	Key, Value Class
	Codec      *compression.Codec // nil for none
	Blocks     bool               // with a codec, use block rather than record compression
}

// A Writer writes one file. After an error, every call returns it.
type Writer struct {
	dst    io.Writer
	blocks bool
	sync   []byte
	out    []byte // buffered output since the last sync marker
	err    error

	encoder compression.Encoder
	packed  bytes.Buffer
	parts   [blockParts][]byte
	count   int
}

// NewWriter returns a Writer, which must be closed.
func NewWriter(dst io.Writer, h Header) *Writer {
	w := &Writer{dst: dst, blocks: h.Blocks && h.Codec != nil, sync: make([]byte, len(syncEscape)+markerSize)}
	_, _ = rand.Read(w.sync[copy(w.sync, syncEscape):]) // rand.Read never fails
	w.out = AppendString(AppendString([]byte(magic), h.Key), h.Value)
	switch {
	case h.Codec == nil:
		w.out = append(w.out, 0, 0)
	case h.Blocks:
		w.out = append(w.out, 1, 1)
	default:
		w.out = append(w.out, 1, 0)
	}
	if h.Codec != nil {
		w.out, w.encoder = AppendString(w.out, h.Codec.Class()), h.Codec.NewEncoder()
	}
	w.out = append(binary.BigEndian.AppendUint32(w.out, 0), w.sync[len(syncEscape):]...)
	return w
}

// Write adds a record. The key and value must already be serialized in their classes' formats.
func (w *Writer) Write(key, value []byte) error {
	if size := len(key) + len(value); size > maxPart-blockSize {
		return errcode.Limit.Errorf("a record takes %d bytes, and a SequenceFile's limit is %d", size, maxPart-blockSize)
	}
	if w.blocks {
		p := &w.parts
		p[keyLengths], p[keys] = writable.AppendVInt(p[keyLengths], len(key)), append(p[keys], key...)
		p[valueLengths], p[values] = writable.AppendVInt(p[valueLengths], len(value)), append(p[values], value...)
		if w.count++; w.count+len(p[keys])+len(p[values]) >= blockSize {
			w.endBlock()
			w.flush()
		}
		return w.err
	}
	if len(w.out) >= syncEvery {
		w.flush()
		w.out = append(w.out, w.sync...)
	}
	if w.encoder != nil {
		value = w.compress(value)
	}
	w.out = binary.BigEndian.AppendUint32(w.out, uint32(len(key)+len(value)))
	w.out = binary.BigEndian.AppendUint32(w.out, uint32(len(key)))
	w.out = append(append(w.out, key...), value...)
	return w.err
}

func (w *Writer) compress(b []byte) []byte {
	w.packed.Reset()
	w.encoder.Reset(&w.packed)
	_, err := w.encoder.Write(b)
	w.err = cmp.Or(w.err, err, w.encoder.Close())
	return w.packed.Bytes()
}

func (w *Writer) endBlock() {
	w.out = writable.AppendVInt(append(w.out, w.sync...), w.count)
	for i, part := range w.parts {
		w.out, w.parts[i] = AppendString(w.out, w.compress(part)), part[:0]
	}
	w.count = 0
}

func (w *Writer) flush() {
	if w.err == nil {
		_, w.err = w.dst.Write(w.out)
	}
	w.out = w.out[:0]
}

// Close writes any buffered records. It does not close the destination.
func (w *Writer) Close() error {
	if w.count > 0 {
		w.endBlock()
	}
	w.flush()
	return w.err
}

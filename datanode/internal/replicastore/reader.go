package replicastore

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/proto/fspb"
)

// scanSize is how much is read at a time when a replica is verified.
const scanSize = 256 << 10

// A Reader reads a replica as it was when opened, however it grows meanwhile.
// Once the replica is cut it gives no more sums, since they may be those of other
// bytes. It is for one goroutine at a time.
type Reader struct {
	pair
	kind checksum.Type
	end  mark

	store   *Store
	id      uint64
	replica replica
	wasCut  func() bool
	scratch []byte
}

// Read opens the replica of b, which must have b's stamp or a later one, and at
// least b's length. The sound parts of a damaged replica can still be read.
func (s *Store) Read(b *fspb.Block) (*Reader, error) {
	id := b.GetId()
	r, wasCut := s.pin(id)
	switch {
	case !r.exists():
		return nil, absent(id)
	case r.damage != nil && (r.kind == 0 || r.end.Length < b.GetLength()):
		return nil, r.damage
	case r.stamp < b.GetStamp():
		return nil, stale(id, b.GetStamp(), r)
	case r.end.Length < b.GetLength():
		return nil, errcode.NotFound.Errorf("the replica of block %d has only %d bytes of %d", id, r.end.Length, b.GetLength())
	}
	reader := &Reader{kind: r.kind, end: r.end, store: s, id: id, replica: r, wasCut: wasCut}
	var err error
	if reader.pair, err = openPair(r.folder.fs, r.folder.path(id), os.O_RDONLY); err != nil {
		return nil, reader.blame(err)
	}
	needed := replica{end: mark{Length: min(checksum.Ceil(b.GetLength()), r.end.Length)}}
	if err := needed.fits(reader.pair); err != nil {
		reader.Close()
		return nil, reader.blame(err)
	}
	return reader, nil
}

func stale(id, want uint64, r replica) error {
	return errcode.NotFound.Errorf("the replica of block %d is stale: it has stamp %d, not %d", id, r.stamp, want)
}

// Close releases the files.
func (r *Reader) Close() { r.close() }

// Replica describes what is being read.
func (r *Reader) Replica() *fspb.Replica { return r.replica.describe(r.id) }

// Path returns the name by which another process may find the replica's bytes.
func (r *Reader) Path() string {
	path, _ := filepath.Abs(r.replica.folder.path(r.id)) // if not, it asks for them
	return path
}

// Checksum returns the kind of the replica's sums.
func (r *Reader) Checksum() checksum.Type { return r.kind }

// AppendSums appends the stored sums of n bytes at offset. The range must start
// on a chunk boundary, and end on one or with the replica.
func (r *Reader) AppendSums(b []byte, offset int64, n int) ([]byte, error) {
	b, err := r.appendSums(b, offset, n)
	if r.wasCut() {
		return b, r.changed()
	}
	return b, r.blame(err)
}

func (r *Reader) appendSums(b []byte, offset int64, n int) ([]byte, error) {
	start, whole := len(b), checksum.SumsLen(checksum.Floor(n))
	b = slices.Grow(b, whole+checksum.Size)[:start+whole]
	if whole > 0 {
		if _, err := r.sums.ReadAt(b[start:], sumOffset(offset)); err != nil {
			return b, err
		}
	}
	if n%checksum.ChunkSize != 0 {
		// On disk, a writer may have replaced this one already.
		b = binary.BigEndian.AppendUint32(b, r.end.Tail)
	}
	return b, nil
}

// SendTo writes n bytes at offset to w, for the receiver to verify.
func (r *Reader) SendTo(w io.Writer, offset, n int64) error {
	err := r.data.SendTo(w, offset, n)
	if err != nil {
		// sendfile does not say which side failed. Reading the range does.
		if _, err := r.data.ReadAt(make([]byte, n), offset); err != nil {
			return r.blame(err)
		}
	}
	return err
}

// Tail returns the CRC of the partial chunk that the first length bytes end in,
// having verified that chunk.
func (r *Reader) Tail(length int64) (uint32, error) {
	m, err := r.markAt(length)
	return m.Tail, r.blame(err)
}

func (r *Reader) markAt(length int64) (mark, error) {
	start := checksum.Floor(length)
	if start == length {
		return mark{Length: length}, nil
	}
	chunk := make([]byte, min(checksum.ChunkSize, r.end.Length-start))
	if err := r.readVerified(chunk, start); err != nil {
		return mark{}, err
	}
	return mark{length, r.kind.Update(0, chunk[:length-start])}, nil
}

// readVerified fills p from a range such as AppendSums takes.
func (r *Reader) readVerified(p []byte, offset int64) (err error) {
	if r.scratch, err = r.appendSums(r.scratch[:0], offset, len(p)); err != nil {
		return err
	}
	if _, err := r.data.ReadAt(p, offset); err != nil {
		return err
	}
	if good := r.kind.Verify(r.scratch, p); good < len(p) {
		return errcode.Corrupt.Errorf("it fails its checksum at byte %d", offset+int64(good))
	}
	return nil
}

// blame holds err against the replica, unless that was cut, replaced or deleted
// under the Reader. It returns the error to report.
func (r *Reader) blame(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) {
		err = errcode.Corrupt.Errorf("one of its files is cut short")
	}
	e, now := r.store.lock(r.id)
	defer r.store.unlock(e)
	if then := r.replica; now.folder != then.folder || now.stamp != then.stamp || now.index != then.index {
		return r.changed()
	}
	return r.store.judge(e, now, err)
}

func (r *Reader) changed() error {
	return errcode.NotFound.Errorf("the replica of block %d changed while it was being read", r.id)
}

// A Pace waits until n more bytes may be read, or fails.
type Pace func(ctx context.Context, n int) error

// Stream returns the replica's bytes, verified. Each Read must have room for a
// chunk, or for all that is left.
func (r *Reader) Stream(ctx context.Context, pace Pace) io.Reader {
	return &stream{Reader: r, ctx: ctx, pace: pace}
}

type stream struct {
	*Reader
	ctx    context.Context
	pace   Pace
	offset int64
}

func (s *stream) Read(p []byte) (int, error) {
	left := s.end.Length - s.offset
	switch {
	case left == 0:
		return 0, io.EOF
	case int64(len(p)) >= left:
		p = p[:left]
	case len(p) < checksum.ChunkSize:
		return 0, io.ErrShortBuffer
	default:
		p = p[:checksum.Floor(len(p))]
	}
	if err := s.pace(s.ctx, len(p)); err != nil {
		return 0, err
	}
	if err := s.readVerified(p, s.offset); err != nil {
		return 0, s.blame(err)
	}
	s.offset += int64(len(p))
	return len(p), nil
}

// Unpaced is the Pace of a read that someone is waiting for.
func Unpaced(ctx context.Context, _ int) error { return context.Cause(ctx) }

package replicastore

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
)

const (
	sumsSuffix = ".crc"
	// writeBackEvery is how many bytes gather before they are sent on their way
	// to the device, and free space is looked at again.
	writeBackEvery = 4 << 20
)

// A pair is a replica's two files, open.
type pair struct{ data, sums vfs.File }

func openPair(fsys vfs.FS, path string, flag int) (pair, error) {
	sums, err := fsys.Open(path+sumsSuffix, flag)
	if err != nil {
		return pair{}, err
	}
	data, err := fsys.Open(path, flag)
	if err != nil {
		_ = sums.Close()
		return pair{}, err
	}
	return pair{data, sums}, nil
}

// close has nothing to report, as only a sync promises anything.
func (p pair) close() {
	_ = p.data.Close()
	_ = p.sums.Close()
}

// files is a pair that is being changed, by one goroutine at a time.
type files struct {
	pair
	folder *folder
	id     uint64
	path   string
	header header // as it will next be written
	spare  int64  // the slot that may be overwritten
	end    mark
	kept   mark // the end when the files were opened or last synced

	named       bool  // the files' names need no sync
	writtenBack int64 // the length at the last write-back
	scratch     []byte
}

func createFiles(f *folder, path string, spec Spec) (*files, error) {
	p, err := openPair(f.fs, path, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err == nil {
		w := &files{pair: p, folder: f, id: spec.ID, path: path}
		w.header = header{Phase: open, Checksum: spec.Checksum, ChunkShift: chunkShift, Stamp: spec.Stamp, Index: spec.Index}
		if err = w.writeHeader(); err == nil {
			return w, nil
		}
		p.close()
	}
	return nil, errors.Join(err, f.remove(path))
}

// A Write is a run of bytes for a replica, with sums that have been verified.
type Write struct {
	Offset     int64
	Data, Sums []byte
	Checksum   checksum.Type
}

// write stores the part of w that lies beyond the end. Writers send bytes again
// after a flush or a recovery.
func (f *files) write(w Write) error {
	held := f.end.Length
	if w.Offset > held {
		return errcode.Invalid.Errorf("a write at byte %d would leave a gap after byte %d", w.Offset, held)
	}
	if w.Offset+int64(len(w.Data)) <= held {
		return nil
	}
	fresh, sums := w.Data[held-w.Offset:], f.sumsOf(w)
	end := mark{Length: held + int64(len(fresh))}
	if end.Length%checksum.ChunkSize != 0 {
		end.Tail = binary.BigEndian.Uint32(sums[len(sums)-checksum.Size:])
	}
	if end.Length-f.writtenBack >= writeBackEvery {
		if err := f.folder.roomToGrow(int64(len(fresh))); err != nil {
			return err
		}
		if held > f.writtenBack {
			f.data.WriteBack(f.writtenBack, held-f.writtenBack)
		}
		f.writtenBack = held
	}
	if _, err := f.data.WriteAt(fresh, held); err != nil {
		return err
	}
	if _, err := f.sums.WriteAt(sums, sumOffset(held)); err != nil {
		return err
	}
	f.end = end
	return nil
}

// sumsOf returns the sums of the chunks that w adds to.
func (f *files) sumsOf(w Write) []byte {
	kind, skip := f.header.Checksum, int(f.end.Length-w.Offset)
	if w.Checksum == kind && skip == 0 && w.Offset%checksum.ChunkSize == 0 {
		return w.Sums
	}
	// Carrying the tail's CRC on, rather than reading the tail back, keeps any
	// damage to it detectable.
	fresh := w.Data[skip:]
	rest := min(len(fresh), checksum.ChunkSize-int(f.end.Length%checksum.ChunkSize))
	f.scratch = binary.BigEndian.AppendUint32(f.scratch[:0], kind.Update(f.end.Tail, fresh[:rest]))
	f.scratch = kind.Append(f.scratch, fresh[rest:])
	return f.scratch
}

func (f *files) writeHeader() error {
	f.header.Sequence++
	_, err := f.sums.WriteAt(f.header.encode(), f.spare*headerSize)
	return err
}

// commit makes the header, and all bytes up to the end, durable. With seal, it
// also finalizes the replica.
func (f *files) commit(seal bool) error {
	f.header.Target, f.header.Phase = f.end, open
	if seal {
		f.header.Phase = sealing
	}
	if err := f.writeHeader(); err != nil {
		return err
	}
	var syncs sync.WaitGroup
	var sumsErr, dirErr error
	syncs.Go(func() { sumsErr = f.sums.Sync() })
	if !f.named {
		syncs.Go(func() { dirErr = f.folder.syncShard(f.id) })
	}
	dataErr := f.data.Sync()
	syncs.Wait()
	if err := errors.Join(dataErr, sumsErr, dirErr); err != nil {
		if f.end.Length <= f.kept.Length {
			return err
		}
		// The kernel may go on showing bytes that it could not write. Dropping
		// them keeps a restart from taking them for synced.
		f.end = f.kept
		return errors.Join(err, f.data.Truncate(f.end.Length))
	}
	f.named, f.spare, f.kept, f.header.Synced = true, 1-f.spare, f.end, f.end
	if seal {
		f.header.Phase = sealed
	}
	return f.writeHeader()
}

// trim drops whatever a crash, a failed write or a cut has left past the end.
func (f *files) trim() error {
	if err := f.data.Truncate(f.end.Length); err != nil {
		return err
	}
	if err := f.sums.Truncate(sumsSize(f.end.Length)); err != nil || f.end.Length%checksum.ChunkSize == 0 {
		return err
	}
	_, err := f.sums.WriteAt(binary.BigEndian.AppendUint32(nil, f.end.Tail), sumOffset(f.end.Length))
	return err
}

// cut shortens the replica to length, having verified the chunk that it splits.
func (f *files) cut(length int64) error {
	r := Reader{pair: f.pair, kind: f.header.Checksum, end: f.end}
	end, err := r.markAt(length)
	if err != nil || end == f.end {
		return err
	}
	// The header must stop vouching for bytes before they go.
	f.end = end
	if length < f.header.Synced.Length {
		f.header.Synced = end
	}
	if err := f.commit(false); err != nil {
		return err
	}
	return f.trim()
}

// salvage finds where a replica that was not sealed ends: after the last byte
// that a checksum vouches for.
func salvage(p pair, h header) (mark, error) {
	limit, err := p.data.Size()
	if err != nil {
		return mark{}, err
	}
	if h.Phase == sealing {
		limit = min(limit, h.Target.Length)
	}
	end := mark{Length: checksum.Floor(h.Synced.Length)}
	buf := make([]byte, min(scanSize, max(0, limit-end.Length)))
	sumsBuf := make([]byte, checksum.SumsLen(len(buf)))
	for end.Length < limit {
		data := buf[:min(scanSize, limit-end.Length)]
		if _, err := p.data.ReadAt(data, end.Length); err != nil {
			return mark{}, err
		}
		n, err := p.sums.ReadAt(sumsBuf, sumOffset(end.Length))
		if err != nil && !errors.Is(err, io.EOF) {
			return mark{}, err
		}
		sums := sumsBuf[:n]
		good := h.Checksum.Verify(sums, data[:checksum.Floor(len(data))])
		end.Length += int64(good)
		if good < len(data) {
			torn := data[good:min(good+checksum.ChunkSize, len(data))]
			end = salvageChunk(h, end.Length, torn, sums[checksum.SumsLen(good):])
			break
		}
	}
	if end.Length < h.Synced.Length {
		return mark{}, errcode.Corrupt.Errorf("only %d of its %d synced bytes are sound", end.Length, h.Synced.Length)
	}
	return end, nil
}

// salvageChunk returns the end of the longest part of a chunk that matches the
// first of sums or a mark in the header.
func salvageChunk(h header, start int64, chunk, sums []byte) mark {
	best := mark{Length: start}
	m := best
	for i := range min(len(chunk), checksum.ChunkSize-1) {
		m = mark{m.Length + 1, h.Checksum.Update(m.Tail, chunk[i:i+1])}
		if m == h.Synced || m == h.Target || len(sums) >= checksum.Size && m.Tail == binary.BigEndian.Uint32(sums) {
			best = m
		}
	}
	return best
}

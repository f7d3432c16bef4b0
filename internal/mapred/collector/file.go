package collector

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/spill"
)

const (
	magic      = "TMAP"
	version    = 1
	headerSize = 8
	indexSize  = 20 // bytes in one partition's index entry
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// indexSum returns the checksum of an index entry. The partition number seeds the checksum, so that one partition's
// entry cannot be mistaken for another's.
func indexSum(partition int, location []byte) uint32 {
	return crc32.Update(uint32(partition), castagnoli, location)
}

// A file is a map-output file on disk.
type file struct {
	runs    []spill.Run // the sorted run of each partition
	records int64
}

// WriteFile writes a map-output file at path, for a map that has sorted its own records. It calls fill once for each
// partition, to write that partition's records.
func WriteFile(path string, partitions int, fill func(partition int, w *spill.Writer) error) error {
	c := Collector{opts: Options{Partitions: partitions}}
	_, err := c.writeFile(path, fill)
	return err
}

// writeFile writes a map-output file at path. It calls fill once for each partition, to write that
// partition's records.
func (c *Collector) writeFile(path string, fill func(partition int, w *spill.Writer) error) (_ file, err error) {
	f, err := os.Create(path)
	if err != nil {
		return file{}, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()

	partitions := c.opts.Partitions
	head := binary.BigEndian.AppendUint32([]byte(magic), version)
	offset := int64(headerSize + partitions*indexSize)
	w := c.merger.NewWriter(io.NewOffsetWriter(f, offset))
	runs := make([]spill.Run, partitions)
	for p := range runs {
		if err := fill(p, w); err != nil {
			return file{}, err
		}
		length, err := w.EndRun()
		if err != nil {
			return file{}, err
		}
		head = binary.BigEndian.AppendUint64(head, uint64(offset))
		head = binary.BigEndian.AppendUint64(head, uint64(length))
		head = binary.BigEndian.AppendUint32(head, indexSum(p, head[len(head)-16:]))
		runs[p] = spill.Run{Path: path, Offset: offset, Length: length}
		offset += length
	}
	_, err = f.WriteAt(head, 0)
	return file{runs: runs, records: w.Records()}, err
}

// RunOf returns a partition's run in the map-output file at path.
func RunOf(path string, partition int) (spill.Run, error) {
	f, err := os.Open(path)
	if err != nil {
		return spill.Run{}, err
	}
	defer f.Close()
	offset, length, err := Locate(f, partition)
	return spill.Run{Path: path, Offset: offset, Length: length}, err
}

// Locate returns where a partition's run lies in a map-output file.
func Locate(f io.ReaderAt, partition int) (offset, length int64, err error) {
	var header [headerSize]byte
	if _, err := f.ReadAt(header[:], 0); err != nil || string(header[:len(magic)]) != magic {
		return 0, 0, errcode.Corrupt.Errorf("the file does not start as map output does")
	}
	if v := binary.BigEndian.Uint32(header[len(magic):]); v != version {
		return 0, 0, errcode.Unsupported.Errorf("the map output has format version %d, and this release reads %d", v, version)
	}
	var entry [indexSize]byte
	_, err = f.ReadAt(entry[:], headerSize+int64(partition)*indexSize)
	if err != nil || indexSum(partition, entry[:16]) != binary.BigEndian.Uint32(entry[16:]) {
		return 0, 0, errcode.Corrupt.Errorf("the map output has no valid index entry for partition %d", partition)
	}
	return int64(binary.BigEndian.Uint64(entry[:])), int64(binary.BigEndian.Uint64(entry[8:])), nil
}

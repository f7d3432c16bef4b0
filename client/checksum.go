package client

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"fmt"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
)

// A ChecksumKind is one of Hadoop's two file checksum algorithms.
type ChecksumKind int

const (
	// MD5OfMD5s is Hadoop's default. Files with equal contents have equal checksums only if their block
	// boundaries are the same too.
	MD5OfMD5s ChecksumKind = iota
	// CompositeCRC is the CRC of the file's bytes, and does not depend on block boundaries.
	CompositeCRC
)

// A Checksum is a file's checksum, as "hdfs checksum" prints it.
type Checksum struct {
	Algorithm string
	Sum       []byte
}

// Checksum returns the checksum that HDFS would give a closed file. The datanodes compute it from their
// stored chunk checksums, so no file data crosses the network.
func (c *Client) Checksum(ctx context.Context, name string, kind ChecksumKind) (Checksum, error) {
	r, err := c.Open(ctx, name)
	if err != nil {
		return Checksum{}, err
	}
	defer r.Close()
	if r.info.IsOpen() {
		err := errcode.Leased.Errorf("the file is being written; try again once it is closed")
		return Checksum{}, pathError("checksum", name, err)
	}
	var blocks []blockSum
	err = r.file.each(ctx, func(b *fspb.LocatedBlock) error {
		return r.file.onReplica(ctx, b, func(b *fspb.LocatedBlock, node *fspb.Datanode) error {
			sum, err := c.transfers().Checksum(ctx, node, b, kind == CompositeCRC)
			if err == nil {
				blocks = append(blocks, blockSum{sum, b.GetBlock().GetLength()})
			}
			return err
		})
	})
	if err == nil && len(blocks) > 0 {
		_, err = r.file.fetch(ctx, r.info.Size()-1) // fails if the file was truncated meanwhile
	}
	if err != nil {
		return Checksum{}, pathError("checksum", name, err)
	}
	sum, err := combineSums(blocks, kind)
	return sum, pathError("checksum", name, err)
}

type blockSum struct {
	datatransfer.BlockChecksum
	length int64
}

func combineSums(blocks []blockSum, kind ChecksumKind) (Checksum, error) {
	if len(blocks) == 0 {
		return md5OfMD5s(nil, blockSum{BlockChecksum: datatransfer.BlockChecksum{Type: checksum.CRC32}}), nil
	}
	first := blocks[0]
	var digests []byte
	var crc uint32
	for _, b := range blocks {
		if b.Type != first.Type || b.BytesPerCRC != first.BytesPerCRC {
			return Checksum{}, errcode.Unsupported.Errorf(
				"its blocks were written with different checksums; copy the file, and sum the copy")
		}
		if kind == CompositeCRC {
			crc = checksum.Combine(b.Type, crc, binary.BigEndian.Uint32(b.Digest), b.length)
		}
		digests = append(digests, b.Digest...)
	}
	if kind == CompositeCRC {
		return Checksum{"COMPOSITE-" + first.Type.String(), binary.BigEndian.AppendUint32(nil, crc)}, nil
	}
	if len(blocks) == 1 {
		first.CRCs = 0
	}
	return md5OfMD5s(digests, first), nil
}

func md5OfMD5s(digests []byte, first blockSum) Checksum {
	// Hadoop hashes its whole buffer, zero padding included. That buffer starts at 32 bytes and doubles.
	size := 32
	for size < len(digests) {
		size *= 2
	}
	digest := md5.Sum(append(digests, make([]byte, size-len(digests))...))
	sum := binary.BigEndian.AppendUint32(nil, uint32(first.BytesPerCRC))
	sum = binary.BigEndian.AppendUint64(sum, uint64(first.CRCs))
	algorithm := fmt.Sprintf("MD5-of-%dMD5-of-%d%s", first.CRCs, first.BytesPerCRC, first.Type)
	return Checksum{Algorithm: algorithm, Sum: append(sum, digest[:]...)}
}

package datanode

import (
	"bytes"
	"crypto/md5"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
)

func TestRangesFromRealDisk(t *testing.T) {
	c, data := newCluster(t, 0), sample(5<<20+123)
	n := c.add(Config{Dirs: []string{t.TempDir()}}, vfs.OS{})
	b := c.put(1, data).block
	const seed = 1
	rng := rand.New(rand.NewPCG(seed, 0))
	for i := range 60 {
		offset := rng.IntN(len(data) + 1)
		length := min(len(data)-offset, rng.IntN(1<<rng.IntN(24)))
		r, err := client.Read(t.Context(), n.Datanode, b, int64(offset), int64(length))
		check(t, err)
		var got bytes.Buffer
		if i%3 == 0 {
			_, err = got.ReadFrom(r)
		} else {
			_, err = io.CopyBuffer(struct{ io.Writer }{&got}, struct{ io.Reader }{r}, make([]byte, 1+rng.IntN(100_000)))
		}
		if check(t, r.Close()); err != nil || !bytes.Equal(got.Bytes(), data[offset:offset+length]) {
			t.Fatalf("seed %d: %d bytes at %d gave %d: %v", seed, length, offset, got.Len(), err)
		}
	}
}

func flip(at int) func([]byte) []byte {
	return func(b []byte) []byte {
		b[at] ^= 1
		return b
	}
}

func TestOnlyVerifiedBytesAreRead(t *testing.T) {
	c, data := newCluster(t, 1), sample(600_000)
	b, n := c.put(1, data).block, c.nodes[0]
	n.disk.Tamper(path(b), flip(400_000))
	intact := checksum.Floor(400_000)

	got, err := c.read(n.Datanode, b, 100, len(data)-100)
	if wantKind(t, err, errcode.Corrupt); !bytes.Equal(got, data[100:intact]) {
		t.Fatalf("got %d bytes, want all up to the bad chunk", len(got))
	}
	r, err := client.Read(t.Context(), n.Datanode, b, 0, int64(len(data)))
	check(t, err)
	defer r.Close()
	buf := make([]byte, len(data))
	read, err := io.ReadFull(r, buf)
	if wantKind(t, err, errcode.Corrupt); read != intact || !bytes.Equal(buf[intact:], make([]byte, len(data)-intact)) {
		t.Fatalf("read %d bytes, and left unverified ones after them", read)
	}
	if got, err = c.read(n.Datanode, b, intact+512, 1000); err != nil || !bytes.Equal(got, data[intact+512:][:1000]) {
		t.Fatalf("the part after the damage: %v", err)
	}
}

func TestTruncatedReplicaIsReported(t *testing.T) {
	c := newCluster(t, 1)
	b, n := c.put(1, sample(2000)).block, c.nodes[0]
	n.disk.Tamper(path(b), func(b []byte) []byte { return b[:1024] })
	_, err := c.read(n.Datanode, b, 0, 2000)
	wantKind(t, err, errcode.Corrupt)
	c.namenode.await(t, "a report", func() bool { return len(c.namenode.bad) == 1 })
	_, err = c.read(n.Datanode, b, 0, 1000)
	check(t, err)
}

func TestFrozenNodeFailsRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	b := c.put(1, sample(100)).block
	c.nodes[0].proxy.freeze()
	_, err := impatientClient.Read(t.Context(), c.nodes[0].Datanode, b, 0, 100)
	wantKind(t, err, errcode.Unavailable)
}

func TestBlockChecksum(t *testing.T) {
	c, data := newCluster(t, 1), sample(2<<20+700)
	b := c.put(1, data).block
	for _, length := range []int{len(data), 2 << 20, 1000, 0} {
		b.Block.Length = int64(length)
		ofSums := md5.Sum(checksum.CRC32C.Append(nil, data[:length]))
		whole := binary.BigEndian.AppendUint32(nil, crc32.Checksum(data[:length], crc32.MakeTable(crc32.Castagnoli)))
		for composite, want := range map[bool][]byte{false: ofSums[:], true: whole} {
			got, err := client.Checksum(t.Context(), c.nodes[0].Datanode, b, composite)
			if check(t, err); !bytes.Equal(got.Digest, want) || got.Type != checksum.CRC32C || got.BytesPerCRC != 512 || got.CRCs != int64(length+511)/512 {
				t.Errorf("%d bytes, composite %t: got %+v, want digest %x", length, composite, got, want)
			}
		}
	}
}

package datanode

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/proto/fspb"
)

// A meteredDisk is a real disk that counts the bytes sent in packets.
type meteredDisk struct {
	vfs.OS
	sent *atomic.Int64
}

type meteredFile struct {
	vfs.File
	sent *atomic.Int64
}

func (d meteredDisk) Open(path string, flag int) (vfs.File, error) {
	f, err := d.OS.Open(path, flag)
	if err != nil {
		return nil, err
	}
	return meteredFile{f, d.sent}, nil
}

func (f meteredFile) SendTo(w io.Writer, offset, n int64) error {
	f.sent.Add(n)
	return f.File.SendTo(w, offset, n)
}

type localReplica struct {
	*cluster
	block *fspb.LocatedBlock
	data  []byte
	file  *os.File
	sent  *atomic.Int64
}

func newLocalReplica(t *testing.T) localReplica {
	r := localReplica{cluster: newCluster(t, 0), data: sample(6<<20 + 77), sent: new(atomic.Int64)}
	dir := t.TempDir()
	r.add(Config{Dirs: []string{dir}}, meteredDisk{sent: r.sent})
	r.block = r.put(1, r.data).block
	var err error
	r.file, err = os.OpenFile(filepath.Join(dir, strings.TrimPrefix(path(r.block), "/data")), os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { check(t, r.file.Close()) })
	return r
}

func TestALocalReplicaIsReadByShortCircuit(t *testing.T) {
	r := newLocalReplica(t)
	got, err := r.read(r.nodes[0].Datanode, r.block, 700, len(r.data)-700)
	if err != nil || !bytes.Equal(got, r.data[700:]) {
		t.Fatalf("got %d bytes: %v", len(got), err)
	}
	// Some file systems do not support RWF_NOWAIT.
	_, unable := unix.Preadv2(int(r.file.Fd()), [][]byte{make([]byte, 1)}, 0, unix.RWF_NOWAIT)
	if sent := r.sent.Load(); (sent == 0) != (unable == nil) {
		t.Fatalf("%d bytes came in packets, where a read from memory gives %v", sent, unable)
	}
}

func TestShortCircuitReadNeverReportsCorruption(t *testing.T) {
	r := newLocalReplica(t)
	const bad = 5<<20 + 1000
	_, err := r.file.WriteAt([]byte{^r.data[bad]}, bad)
	check(t, err)
	got, err := r.read(r.nodes[0].Datanode, r.block, 0, len(r.data))
	if wantKind(t, err, errcode.Corrupt); !bytes.Equal(got, r.data[:checksum.Floor(bad)]) || r.sent.Load() == 0 {
		t.Fatalf("got %d bytes, %d of them in packets", len(got), r.sent.Load())
	}
}

func TestShortCircuitReadFallsBackToPackets(t *testing.T) {
	r := newLocalReplica(t)
	reader, err := client.Read(t.Context(), r.nodes[0].Datanode, r.block, 3, int64(len(r.data)-3))
	check(t, err)
	defer reader.Close()
	got := make([]byte, len(r.data)-3)
	_, err = io.ReadFull(reader, got[:1<<20])
	check(t, err)

	// The reader keeps the old file, which is now too short. The datanode has a new one.
	check(t, os.Remove(r.file.Name()))
	check(t, os.WriteFile(r.file.Name(), r.data, 0o600))
	if r.sent.Load() == 0 {
		check(t, r.file.Truncate(3<<20))
	}
	if _, err = io.ReadFull(reader, got[1<<20:]); err != nil || !bytes.Equal(got, r.data[3:]) || r.sent.Load() == 0 {
		t.Fatalf("%d bytes came in packets: %v", r.sent.Load(), err)
	}
}

// As when the datanode is in a container, or runs under another account.
func TestAReplicaThatCannotBeOpenedComesInPackets(t *testing.T) {
	c, data := newCluster(t, 1), sample(5<<20)
	if got, err := c.read(c.nodes[0].Datanode, c.put(1, data).block, 0, len(data)); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("got %d bytes: %v", len(got), err)
	}
}

// A hungDisk is a real disk whose reads, once hung is set, block until the test ends.
type hungDisk struct {
	vfs.OS
	hung    atomic.Bool
	waiting atomic.Int64
	end     <-chan struct{}
}

type hungFile struct {
	vfs.File
	disk *hungDisk
}

func (d *hungDisk) Open(path string, flag int) (vfs.File, error) {
	f, err := d.OS.Open(path, flag)
	if err != nil {
		return nil, err
	}
	return hungFile{f, d}, nil
}

func (f hungFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.disk.hung.Load() {
		f.disk.waiting.Add(1)
		<-f.disk.end
	}
	return f.File.ReadAt(p, offset)
}

func TestShortCircuitReadTimesOutOnlyOnce(t *testing.T) {
	t.Parallel()
	c, data, d := newCluster(t, 0), sample(5<<20), &hungDisk{end: t.Context().Done()}
	n := c.add(Config{Dirs: []string{t.TempDir()}}, d)
	b := c.put(1, data).block
	d.hung.Store(true)
	r, err := impatientClient.Read(t.Context(), n.Datanode, b, 0, int64(len(data)))
	if err == nil {
		defer r.Close()
		_, err = io.Copy(io.Discard, r)
	}
	if wantKind(t, err, errcode.Unavailable); d.waiting.Load() > 1 {
		t.Errorf("the node was asked %d times", d.waiting.Load())
	}
}

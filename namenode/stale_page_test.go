package namenode

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// entryRow returns the key and the value with which state.db names an inode in the root directory.
func (c *cluster) entryRow(name string, inode uint64) []byte {
	key := append(binary.BigEndian.AppendUint64([]byte("e"), c.stat("/").Id), name...)
	row := must(proto.MarshalOptions{}.MarshalAppend(key, &fsmpb.Ref{Id: inode}))(c.t)
	return binary.BigEndian.AppendUint32(row, crc32.Checksum(row, crc32.MakeTable(crc32.Castagnoli)))
}

// A file is renamed, and another file takes its name. Then the disk loses a write, and shows the
// old row for that name with a valid checksum.
func TestAStaleRowOfTheStateDeletesNothing(t *testing.T) {
	c := newCluster(t, 1, nil)
	f, m := c.fakeDatanodes(1), c.namenodes[0]
	kept := f.write("/name", 1, 1)
	must(c.Rename(c.ctx, &fspb.RenameRequest{Source: "/name", Destination: "/kept"}))(t)
	f.write("/name", 1, 1)
	stale, current := c.entryRow("name", c.stat("/kept").Id), c.entryRow("name", c.stat("/name").Id)

	path := filepath.Join(m.dir, "state.db")
	eventually(t, "the row to be flushed", func() bool { return bytes.Contains(m.read(t, "state.db"), current) })
	file := must(os.OpenFile(path, os.O_WRONLY, 0))(t)
	defer file.Close()
	for data := m.read(t, "state.db"); bytes.Contains(data, current); {
		at := bytes.LastIndex(data, current)
		must(file.WriteAt(stale, int64(at)))(t)
		data = data[:at]
	}
	must(c.Delete(c.ctx, &fspb.DeleteRequest{Path: "/name", Permanent: true}))(t)
	c.wantExit(m, errcode.Corrupt)
	if len(f.holders(kept.Id)) == 0 {
		t.Fatal("the block of /kept was deleted")
	}

	m.write(t, "state.db", nil) // as the error advises
	c.start(m)
	f.awaitCopies("/kept", 1)
}

package datatransfer

import (
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/proto/hadooppb"
)

// minInPlace is the smallest range that is worth a second request, should reading
// it in place fail.
const minInPlace = 4 << 20

// A replicaFile is a replica on this machine. One that could not be opened, as by
// another account, fails every read.
type replicaFile struct {
	fd  int
	end int64 // of the bytes that the datanode sends sums for
}

func openReplica(place *hadooppb.InPlace, block uint64) *replicaFile {
	f := &replicaFile{fd: -1, end: int64(place.GetEnd())}
	// A peer does not get to pick any file of ours.
	if filepath.Base(place.GetPath()) == fmt.Sprint("blk_", block) {
		f.fd, _ = unix.Open(place.GetPath(), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	}
	return f
}

func (f *replicaFile) close() { _ = unix.Close(f.fd) }

// readInPlace puts verified chunks in buf, and returns their size. Zero and no
// error means that the rest has to come in packets.
func (r *Reader) readInPlace(buf []byte) (int, error) {
	buf = buf[:max(0, min(int64(checksum.Floor(len(buf))), r.inPlace.end-r.next))]
	err := r.readSums(len(buf))
	if errors.Is(err, errSilent) {
		return 0, err // a silent node is not waited for twice
	}
	if err == nil && r.inPlace.readCached(buf, r.next) && r.kind.Verify(r.sums, buf) == len(buf) {
		return len(buf), nil
	}
	clear(buf) // it may be the caller's
	return 0, nil
}

func (r *Reader) turnToPackets() error {
	r.hangUp()
	before := r.laterStamp
	err := r.request(false)
	if err == nil && r.laterStamp != before {
		// The caller has vetted only the first stamp.
		return errcode.Unavailable.Errorf("its replica was reopened during the read")
	}
	return err
}

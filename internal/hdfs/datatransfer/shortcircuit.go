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

// minShortCircuit is the smallest range for which a short-circuit read is tried. For a smaller range, the
// gain would not cover the cost of a second request if the attempt failed.
const minShortCircuit = 4 << 20

// A replicaFile is a replica's data file, opened for a short-circuit read. If the file could not be opened,
// as when another account owns it, every read fails.
type replicaFile struct {
	fd  int
	end int64 // the offset up to which the datanode sends checksums
}

func openReplica(place *hadooppb.InPlace, block uint64) *replicaFile {
	f := &replicaFile{fd: -1, end: int64(place.GetEnd())}
	// Check the file's name, so that a datanode cannot make this process open an arbitrary file.
	if filepath.Base(place.GetPath()) == fmt.Sprint("blk_", block) {
		f.fd, _ = unix.Open(place.GetPath(), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	}
	return f
}

func (f *replicaFile) close() { _ = unix.Close(f.fd) }

// readShortCircuit reads whole chunks from the replica's file into buf, verifies them, and returns their
// size. A result of zero with no error means that the Reader must fall back to packets.
func (r *Reader) readShortCircuit(buf []byte) (int, error) {
	buf = buf[:max(0, min(int64(checksum.Floor(len(buf))), r.localFile.end-r.next))]
	err := r.readSums(len(buf))
	if errors.Is(err, errTimeout) {
		return 0, err // the datanode timed out, so falling back to packets would only time out again
	}
	if err == nil && r.localFile.readCached(buf, r.next) && r.kind.Verify(r.sums, buf) == len(buf) {
		return len(buf), nil
	}
	clear(buf) // buf may be the caller's, and must not keep unverified bytes
	return 0, nil
}

func (r *Reader) fallBackToPackets() error {
	r.disconnect()
	before := r.laterStamp
	err := r.request(false)
	if err == nil && r.laterStamp != before {
		// The replica's generation stamp has changed since the first request. Fail the read,
		// because the caller checks the stamp (see Restamped) only once, after that request.
		return errcode.Unavailable.Errorf("its replica was reopened during the read")
	}
	return err
}

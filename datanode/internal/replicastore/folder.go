package replicastore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/internal/base/errcode"
)

const (
	blocksDir   = "blocks"
	incomingDir = "incoming"
	probeFile   = "probe"
	blockPrefix = "blk_"

	shards = 256
	// maxSmallFile bounds the files that are read whole.
	maxSmallFile = 1 << 20
	// defaultReserve is kept free on a disk, unless a twentieth of it is less.
	defaultReserve = 1 << 30
)

// A folder is one data folder, usually a disk of its own.
type folder struct {
	fs      vfs.FS
	dir     string
	reserve int64 // zero for the default
	lock    io.Closer
	// fail takes the folder out of service, until the next start.
	fail   func(error)
	failed atomic.Bool
	// space is the last measurement, so that a hung disk delays no heartbeat.
	space atomic.Pointer[vfs.Space]

	mu   sync.Mutex // orders the making of shards, and probes
	made [shards]atomic.Bool

	shardSyncs [shards]sharedSync
}

// shardOf keeps runs of IDs together, so that their syncs share a folder.
func shardOf(id uint64) uint64 { return id >> 10 % shards }

func (f *folder) path(id uint64) string {
	return filepath.Join(f.dir, blocksDir, fmt.Sprintf("%02x", shardOf(id)), blockPrefix+strconv.FormatUint(id, 10))
}

// parseName returns the block that a file of either kind belongs to.
func parseName(name string) (id uint64, ok bool) {
	digits, ok := strings.CutPrefix(strings.TrimSuffix(name, sumsSuffix), blockPrefix)
	id, err := strconv.ParseUint(digits, 10, 64)
	return id, ok && err == nil
}

func (f *folder) makeShard(id uint64) error {
	made := &f.made[shardOf(id)]
	if made.Load() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.fs.MkdirAll(filepath.Dir(f.path(id)))
	made.Store(err == nil)
	return err
}

// remove unlinks whichever of a replica's files exist.
func (f *folder) remove(path string) error {
	for _, file := range []string{path, path + sumsSuffix} {
		if err := f.fs.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// syncDir gives the folder up on failure, since a later sync could claim success
// for the names that this one lost.
func (f *folder) syncDir(dir string) error {
	err := f.fs.SyncDir(dir)
	if err != nil && !outOfHandles(err) {
		f.fail(err)
	}
	return err
}

// syncShard makes the names of a block's files durable.
func (f *folder) syncShard(id uint64) error {
	return f.shardSyncs[shardOf(id)].do(func() error { return f.syncDir(filepath.Dir(f.path(id))) })
}

func (f *folder) readFile(name string) ([]byte, error) {
	file, err := f.fs.Open(filepath.Join(f.dir, name), os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, 0, maxSmallFile))
}

// writeFile replaces a small file, durably and at once.
func (f *folder) writeFile(name string, data []byte) error {
	path := filepath.Join(f.dir, name)
	file, err := f.fs.Open(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := f.fs.Rename(path+".tmp", path); err != nil {
		return err
	}
	return f.syncDir(f.dir)
}

func (f *folder) measure() (vfs.Space, error) {
	space, err := f.fs.Space(f.dir)
	if err == nil {
		f.space.Store(&space)
	}
	return space, err
}

func (f *folder) reserved(s vfs.Space) int64 {
	return cmp.Or(f.reserve, min(defaultReserve, s.Capacity/20))
}

// roomToStart fails unless a new replica of n bytes leaves the reserve free.
func (f *folder) roomToStart(n int64) error { return f.room(n, 1) }

// roomToGrow lets replicas that were admitted finish in half of the reserve.
func (f *folder) roomToGrow(n int64) error { return f.room(n, 2) }

func (f *folder) room(n, divisor int64) error {
	space, err := f.measure()
	if reserve := f.reserved(space); err == nil && space.Free-n <= reserve/divisor {
		return errcode.Limit.Errorf("the disk of %s is full: %d bytes are free and %d are reserved; free some space (\"hdfs rm -skipTrash\"), or add a disk", f.dir, space.Free, reserve)
	}
	return err
}

// look fails the folder if it is no longer there. It writes nothing.
func (f *folder) look() {
	_, err := f.fs.Size(filepath.Join(f.dir, identityFile))
	if err == nil {
		_, err = f.measure()
	}
	if diskFault(err) {
		f.fail(err)
	}
}

// suspect tests the folder if err may be its fault, and returns err.
func (f *folder) suspect(err error) error {
	if !diskFault(err) || f.failed.Load() {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.look()
	if err := f.writeFile(filepath.Join(blocksDir, probeFile), []byte("probe\n")); diskFault(err) {
		f.fail(err)
	}
	return err
}

// diskFault reports whether err says something against a disk or a file on it,
// as a refusal of the store's or a passing shortage does not.
func diskFault(err error) bool {
	return errcode.KindOf(err) == errcode.Internal && !outOfHandles(err) &&
		!errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT)
}

func outOfHandles(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

package kvstore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/boltcheck"
	"github.com/tusk/tusk/namenode/internal/feature"
)

var (
	rowsBucket   = []byte("rows")
	formatBucket = []byte("format") // bbolt's sequence number for this bucket stores the feature level
)

// A file is the store's open bbolt file.
type file struct {
	*bbolt.DB
	metas     boltcheck.Metas
	committed int // the ID of the last transaction that is known to be committed
	// digest is the digest of the rows (the sum of their count and checksums) as last written. A
	// copy is kept in memory because the page that stores the digest also points at the rows: if
	// the disk loses a write to that page, the file is consistent but old.
	digest uint64
}

func (f *file) Close() error { return errors.Join(f.DB.Close(), f.metas.Close()) }

// stored returns a reader of the file's rows as tx sees them. It aborts the transaction, by a
// panic, if tx is older than the last commit, because bbolt silently falls back to the previous
// meta page when the latest is corrupt.
func (f file) stored(tx *bbolt.Tx) stored {
	base := tx.ID()
	if tx.Writable() {
		base--
	}
	if base < f.committed {
		must(errors.New("it has lost its last changes"))
	}
	pages, err := boltcheck.TreeOf(tx, rowsBucket)
	must(err)
	return stored{tx, pages}
}

func openOrCreate(path string) (file, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := build(path, func(*bbolt.DB) error { return nil }); err != nil {
			return file{}, fmt.Errorf("create %s: %w", path, err)
		}
	}
	return openFile(path)
}

func openFile(path string) (f file, err error) {
	var handle *os.File
	options := &bbolt.Options{
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			handle, err = os.OpenFile(name, flag, mode)
			return handle, err
		},
		Timeout:      time.Second,
		FreelistType: bbolt.FreelistMapType,
		NoStatistics: true,
		// Map far more than is needed, because growing the map would stall writes until any snapshot in
		// progress had finished.
		InitialMmapSize: min(16<<30, math.MaxInt/2),
	}
	if err := guarded(path, func() error { f.DB, err = bbolt.Open(path, 0o600, options); return nil }); err != nil {
		// bbolt.Open panicked. Unlock the file explicitly, because the memory map that Open leaked
		// would keep the file locked.
		return f, errors.Join(err, syscall.Flock(int(handle.Fd()), syscall.LOCK_UN), handle.Close())
	}
	if err != nil {
		return f, cmp.Or(boltcheck.SystemError(path, err), corruptionError(path, err))
	}
	if err := guarded(path, func() error { return f.View(f.check) }); err != nil {
		return f, errors.Join(err, f.Close())
	}
	if f.metas, err = boltcheck.MapMetas(handle, f.Info().PageSize); err != nil {
		return f, errors.Join(boltcheck.SystemError(path, err), f.Close())
	}
	// A process that was killed may have left its last transaction unsynced. Sync it now, because the
	// next transaction may overwrite pages that the last durable one needs.
	if err := handle.Sync(); err != nil {
		return f, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *file) check(tx *bbolt.Tx) error {
	if b := tx.Bucket(formatBucket); b == nil {
		must(errors.New("it has no format"))
	} else if err := checkFormat(b.Sequence()); err != nil {
		return fmt.Errorf("open %s: %w", f.Path(), err)
	}
	f.committed = f.stored(tx).view.ID()
	f.digest = tx.Bucket(rowsBucket).Sequence()
	return nil
}

func checkFormat(found uint64) error {
	if found < uint64(feature.Level1) || found > uint64(feature.Newest) {
		return errcode.Unsupported.Errorf("it has format %d and this release reads up to %d; run a newer release",
			found, feature.Newest)
	}
	return nil
}

// build atomically replaces the file at path with a new store that fill has filled. The new file
// has a temporary name until it is synced, so that a crash leaves the old file in place.
func build(path string, fill func(*bbolt.DB) error) error {
	temp := path + ".tmp"
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	bolt, err := bbolt.Open(temp, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	err = bolt.Update(func(tx *bbolt.Tx) error {
		if _, err := tx.CreateBucket(rowsBucket); err != nil {
			return err
		}
		b, err := tx.CreateBucket(formatBucket)
		if err != nil {
			return err
		}
		return b.SetSequence(uint64(feature.Level1))
	})
	if err == nil {
		err = fill(bolt)
	}
	if err := errors.Join(err, bolt.Sync(), bolt.Close()); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return durable.Rename(temp, path)
}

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
	formatBucket = []byte("format") // its sequence number is the feature level that the rows have reached
)

// A file is the store's file, open.
type file struct {
	*bbolt.DB
	metas     boltcheck.Metas
	committed int // the last transaction that it is known to have
	// digest is that of the rows as last written. The page that records it also points at the rows, so if that
	// page goes back to what it held before, the file is consistent but old.
	digest uint64
}

func (f *file) Close() error { return errors.Join(f.DB.Close(), f.metas.Close()) }

// stored returns the rows as a transaction finds them. If the last meta page has been
// damaged, bbolt goes back to the one before without a word.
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
		// Growing the map would stall writes for as long as a snapshot takes.
		InitialMmapSize: min(16<<30, math.MaxInt/2),
	}
	if err := guarded(path, func() error { f.DB, err = bbolt.Open(path, 0o600, options); return nil }); err != nil {
		// bbolt panicked, and its map keeps the file locked.
		return f, errors.Join(err, syscall.Flock(int(handle.Fd()), syscall.LOCK_UN), handle.Close())
	}
	if err != nil {
		return f, cmp.Or(boltcheck.Obstacle(path, err), damaged(path, err))
	}
	if err := guarded(path, func() error { return f.View(f.check) }); err != nil {
		return f, errors.Join(err, f.Close())
	}
	if f.metas, err = boltcheck.MapMetas(handle, f.Info().PageSize); err != nil {
		return f, errors.Join(boltcheck.Obstacle(path, err), f.Close())
	}
	// A process that was killed may have left its last transaction unsynced, and the
	// next would overwrite the pages of the one before.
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
		return errcode.Unsupported.Errorf("it has format %d and this release reads up to %d; run a newer release", found, feature.Newest)
	}
	return nil
}

// build replaces the file at path with a new one that fill has filled. Until it
// is synced the file has another name, so that a crash leaves the old one.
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

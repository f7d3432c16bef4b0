// Package store keeps tables of protobuf rows in one bbolt file.
//
// An update is atomic, and visible when it returns, but not yet durable: the
// caller keeps a log from which to repeat it. Updates gather in memory, and are
// flushed together in one synced transaction, so the file always holds the rows
// as some update left them.
//
// bbolt does not checksum its data, so each value ends in a CRC32C of key and
// row, checked on every read:
//
//	key:   table (1) | the table's own key
//	value: row | CRC32C (4, big-endian)
//
// The rows' bucket keeps a digest of them all as its sequence number, which each
// snapshot and each Verify checks.
//
// Tables return no errors. Damage or a disk error ends the whole transaction,
// which is rolled back, and from then on the store refuses all work: state that
// may be wrong is never served, and never copied to another node.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	"github.com/tusk/tusk/internal/durable"
	"github.com/tusk/tusk/internal/fault"
)

// format is the version of the file and of snapshots, rows included.
const format = 1

var (
	rowsBucket   = []byte("rows")
	formatBucket = []byte("format") // its sequence number is the version
)

// A DB is safe for concurrent use, but Update and Restore must not overlap.
type DB struct {
	path    string
	health  context.Context // ends, with a cause, at the first failure
	fail    context.CancelCauseFunc
	workers sync.WaitGroup // the flusher, and closers of the files that Restore replaced

	flushDue    chan struct{}
	stopFlusher context.CancelFunc

	// Locks are taken in this order.
	flushing sync.Mutex // held for a flush or a restore
	updating sync.Mutex // held for an update
	mu       sync.RWMutex
	bolt     *bbolt.DB
	recent   *layer
	frozen   *layer // being flushed; the file may or may not have it yet
}

// Open opens the store at path, making an empty one if there is none.
func Open(path string) (*DB, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := build(path, func(*bbolt.DB) error { return nil }); err != nil {
			return nil, fmt.Errorf("create %s: %w", path, err)
		}
	}
	bolt, err := openBolt(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db := &DB{path: path, bolt: bolt, recent: newLayer(), frozen: newLayer(), flushDue: make(chan struct{}, 1)}
	db.health, db.fail = context.WithCancelCause(context.Background())
	ctx, stop := context.WithCancel(db.health)
	db.stopFlusher = stop
	db.workers.Go(func() { db.keepFlushing(ctx) })
	return db, nil
}

func openBolt(path string) (bolt *bbolt.DB, err error) {
	var file *os.File
	options := &bbolt.Options{
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
		Timeout:      time.Second,
		FreelistType: bbolt.FreelistMapType,
		NoStatistics: true,
		// Growing the map would stall writes for as long as a snapshot takes.
		InitialMmapSize: min(16<<30, math.MaxInt/2),
	}
	err = guarded(path, func() (err error) {
		if bolt, err = bbolt.Open(path, 0o600, options); err != nil {
			return err
		}
		return bolt.View(checkBuckets)
	})
	switch _, refused := errors.AsType[*fs.PathError](err); {
	case err == nil:
		return bolt, nil
	case bolt != nil:
		return nil, errors.Join(err, bolt.Close())
	case errors.Is(err, fault.Corrupt): // bbolt panicked, and its map keeps the file locked
		return nil, errors.Join(err, syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close())
	case refused:
		return nil, err
	}
	return nil, damaged(path, err)
}

func checkBuckets(tx *bbolt.Tx) error {
	if b := tx.Bucket(formatBucket); b == nil {
		must(errors.New("it has no format"))
	} else if err := checkFormat(b.Sequence()); err != nil {
		return err
	}
	if tx.Bucket(rowsBucket) == nil {
		must(errors.New("it has no rows"))
	}
	return nil
}

func checkFormat(found uint64) error {
	if found != format {
		return fault.Unsupported.Errorf("it has format %d and this release reads %d; run a newer release", found, format)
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
		return b.SetSequence(format)
	})
	if err == nil {
		err = fill(bolt)
	}
	if err := errors.Join(err, bolt.Sync(), bolt.Close()); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return durable.Rename(temp, path)
}

// Close flushes a sound store, and waits for all views and snapshots to end.
func (db *DB) Close() (err error) {
	db.stopFlusher()
	db.workers.Wait()
	if db.refusal() == nil {
		err = db.Flush()
	}
	return errors.Join(err, db.bolt.Close())
}

// Health returns a context that ends when the store fails, with the reason as
// its cause.
func (db *DB) Health() context.Context { return db.health }

// Fail makes the store refuse all further work, and returns that refusal.
func (db *DB) Fail(cause error) error {
	db.fail(cause)
	return db.refusal()
}

// refusal is of kind Unavailable, since another namenode may well be sound.
func (db *DB) refusal() error {
	if db.health.Err() == nil {
		return nil
	}
	return fault.Unavailable.Errorf("this namenode has stopped serving: %v", context.Cause(db.health))
}

// View runs fn on an unchanging view of the store.
func (db *DB) View(fn func(*Tx) error) (err error) {
	tx, err := db.begin()
	if err != nil {
		return err
	}
	defer func() {
		_ = tx.file.Tx().Rollback() // it wrote nothing
		switch p := recover().(type) {
		case nil:
		case abort:
			err = db.Fail(damaged(db.path, p.cause))
		default:
			panic(p)
		}
	}()
	return fn(tx)
}

// Update runs fn, and publishes its changes unless it fails.
func (db *DB) Update(fn func(*Tx) error) error {
	var next *layer
	db.updating.Lock()
	err := db.View(func(tx *Tx) error {
		next = tx.recent.fork()
		tx.recent, tx.writable = next, true
		return fn(tx)
	})
	if err == nil {
		db.mu.Lock()
		db.recent = next
		db.mu.Unlock()
	}
	db.updating.Unlock()
	if err != nil {
		return err
	}
	return db.relieve(next.size)
}

func (db *DB) begin() (*Tx, error) {
	if err := db.refusal(); err != nil {
		return nil, err
	}
	// The lock keeps the file from getting ahead of the layers.
	db.mu.RLock()
	defer db.mu.RUnlock()
	file, err := db.bolt.Begin(false)
	if err != nil {
		return nil, err
	}
	tx := &Tx{recent: db.recent, frozen: db.frozen}
	err = guarded(db.path, func() error {
		tx.file = file.Bucket(rowsBucket)
		tx.cursor = tx.file.Cursor()
		return nil
	})
	if err != nil {
		return nil, db.Fail(errors.Join(err, file.Rollback()))
	}
	return tx, nil
}

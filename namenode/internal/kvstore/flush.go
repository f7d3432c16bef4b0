package kvstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// Changes gather until there are flushSize bytes of them, or for flushEvery.
	flushSize  = 4 << 20
	flushEvery = time.Second
	// maxUnflushed is the size at which updates wait for the disk.
	maxUnflushed = 3 * flushSize
)

func (db *DB) keepFlushing(ctx context.Context) {
	tick := time.NewTicker(flushEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-db.flushDue:
		}
		if db.Flush() != nil {
			return // Health has the reason
		}
	}
}

// relieve has a layer that has grown to size flushed, if that is due.
func (db *DB) relieve(size int) error {
	if size >= maxUnflushed {
		return db.Flush()
	}
	if size >= flushSize {
		select {
		case db.flushDue <- struct{}{}:
		default:
		}
	}
	return nil
}

// Flush makes durable all updates that have returned. Others go on meanwhile.
func (db *DB) Flush() error {
	db.flushing.Lock()
	defer db.flushing.Unlock()
	if err := db.refusal(); err != nil {
		return err
	}
	frozen := db.freeze()
	if frozen.size == 0 && frozen.format == 0 {
		return nil
	}
	var digest uint64
	if err := guarded(db.path, func() (err error) { digest, err = db.file.write(frozen); return err }); err != nil {
		return db.Fail(fmt.Errorf("write %s: %w", db.path, err))
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.frozen = newLayer()
	db.file.committed++
	db.file.digest = digest
	return nil
}

// freeze sets the recent changes aside, between two updates.
func (db *DB) freeze() *layer {
	db.updating.Lock()
	defer db.updating.Unlock()
	db.mu.Lock()
	defer db.mu.Unlock()
	db.recent, db.frozen = db.frozen, db.recent // frozen is empty between flushes
	select {
	case <-db.flushDue: // it was raised for these changes
	default:
	}
	return db.frozen
}

// write commits the changes of a layer, and returns the new digest.
func (f file) write(l *layer) (digest uint64, _ error) {
	must(f.metas.Check())
	tx, err := f.Begin(true)
	if err != nil {
		return 0, err
	}
	// After a panic bbolt's Update would read the file again, and a second panic
	// would leave it locked.
	defer func() { _ = tx.Rollback() }()
	before, rows := f.stored(tx), tx.Bucket(rowsBucket)
	rows.FillPercent = 0.8 // most tables grow in key order
	digest = rows.Sequence()
	must(checkDigest(digest, f.digest))
	l.pairs.Scan(func(p *pair) bool {
		// This checks counts too. A page that hides rows would be rewritten
		// without them, and look sound.
		old, _, damage := before.pages.Find(p.key)
		must(damage)
		found := bytes.Equal(old.Key, p.key)
		if found {
			digest -= weight(mustBeSound(p.key, old.Value))
		}
		if p.value != nil {
			digest += weight(p.value)
			err = rows.Put(p.key, p.value)
		} else if found {
			must(before.pages.CheckAround(p.key))
			err = rows.Delete(p.key)
		}
		return err == nil
	})
	if err := errors.Join(err, rows.SetSequence(digest)); err != nil {
		return 0, err
	}
	if l.format != 0 {
		if err := tx.Bucket(formatBucket).SetSequence(uint64(l.format)); err != nil {
			return 0, err
		}
	}
	return digest, tx.Commit()
}

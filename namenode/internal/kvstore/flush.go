package kvstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// In-memory changes are flushed to the file once they amount to flushSize bytes, and at least
	// once per flushEvery.
	flushSize  = 4 << 20
	flushEvery = time.Second
	// maxUnflushed is the number of bytes of in-memory changes beyond which updates wait for a
	// flush.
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
			return // the store has failed, and DB.Health reports why
		}
	}
}

// flushIfLarge wakes the flusher if size bytes of changes are enough for a flush. Past maxUnflushed
// it flushes in the caller's goroutine, which slows updates to the speed of the disk.
func (db *DB) flushIfLarge(size int) error {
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

// Flush makes durable every update that has returned. Views and new updates continue while it
// writes.
func (db *DB) Flush() error {
	db.flushing.Lock()
	defer db.flushing.Unlock()
	if err := db.failure(); err != nil {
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

// freeze sets the unflushed in-memory changes aside as db.frozen, for Flush to write, and starts an empty layer for
// new updates.
func (db *DB) freeze() *layer {
	db.updating.Lock()
	defer db.updating.Unlock()
	db.mu.Lock()
	defer db.mu.Unlock()
	db.recent, db.frozen = db.frozen, db.recent // frozen is empty between flushes, so the swap leaves recent empty
	select {
	case <-db.flushDue: // any pending wake-up was for the changes just frozen
	default:
	}
	return db.frozen
}

// write commits the in-memory changes in l to the bbolt file, and returns the new digest (checksum) of all rows.
func (f file) write(l *layer) (digest uint64, _ error) {
	must(f.metas.Check())
	tx, err := f.Begin(true)
	if err != nil {
		return 0, err
	}
	// The transaction is managed by hand. After a panic, bbolt's Update would read the file again to
	// roll back, and a second panic would leave the database locked.
	defer func() { _ = tx.Rollback() }()
	before, rows := f.stored(tx), tx.Bucket(rowsBucket)
	rows.FillPercent = 0.8 // pack pages more tightly than the default: most tables grow in key order
	digest = rows.Sequence()
	must(checkDigest(digest, f.digest))
	l.pairs.Scan(func(p *pair) bool {
		// Find also checks the element count of each page on the way. If a corrupt count hid some rows,
		// bbolt would rewrite the page without them, and the page would then look valid.
		old, _, damage := before.pages.Find(p.key)
		must(damage)
		found := bytes.Equal(old.Key, p.key)
		if found {
			digest -= digestTerm(mustBeValid(p.key, old.Value))
		}
		if p.value != nil {
			digest += digestTerm(p.value)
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

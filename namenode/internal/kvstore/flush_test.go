package kvstore

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"pgregory.net/rapid"

	"github.com/tusk/tusk/internal/base/errcode"
)

// stopFlushing stops the store's background flusher.
func stopFlushing(db *DB) *DB {
	db.stopFlusher()
	db.workers.Wait()
	return db
}

// afterCrash opens what a crash would leave of a store that is not flushing.
func afterCrash(t *testing.T, db *DB) *DB {
	image, err := os.ReadFile(db.path)
	check(t, err)
	path := filepath.Join(t.TempDir(), "state.db")
	check(t, os.WriteFile(path, image, 0o600))
	db, err = Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func put(t *testing.T, db *DB, key, word string) {
	check(t, db.Update(func(tx *Tx) error {
		words.Put(tx, Key(key), wrapperspb.String(word))
		return nil
	}))
}

func TestWhatReachesTheFile(t *testing.T) {
	db := stopFlushing(open(t, "a"))
	put(t, db, "b", "b")
	wantWords(t, db, nil, nil, "a", "b")
	wantWords(t, afterCrash(t, db), nil, nil, "a")

	save(t, db)
	wantWords(t, afterCrash(t, db), nil, nil, "a", "b")

	// An update that finds too many unflushed changes flushes them itself.
	put(t, db, "c", "c")
	put(t, db, "large", strings.Repeat("x", maxUnflushed))
	wantWords(t, afterCrash(t, db), Key("c"), nil, "c")

	put(t, db, "d", "d")
	check(t, db.Close())
	wantWords(t, afterCrash(t, db), Key("d"), nil, "d")
}

func TestFailedFlushStopsTheStore(t *testing.T) {
	db := stopFlushing(open(t))
	put(t, db, "a", "a")
	check(t, db.file.Close())
	if err := db.Flush(); !errors.Is(err, errcode.Unavailable) || db.Health().Err() == nil {
		t.Errorf("got %v, and the store's health is %v", err, db.Health().Err())
	}
}

// Rows are spread over the file and both layers, and must read as one map.
func TestLayersReadAsOneMap(t *testing.T) {
	db := stopFlushing(open(t))
	keys := rapid.StringMatching("[abc]{0,3}")
	model := map[string]string{}
	rapid.Check(t, func(rt *rapid.T) {
		write := func(tx *Tx, rows map[string]string) {
			for _, k := range rapid.SliceOfN(keys, 0, 12).Draw(rt, "keys") {
				if word := rapid.StringMatching("[xyz]?").Draw(rt, "word"); word == "" {
					words.Delete(tx, Key(k))
					delete(rows, k)
				} else {
					words.Put(tx, Key(k), wrapperspb.String(word))
					rows[k] = word
				}
			}
		}
		update := func() {
			next := maps.Clone(model)
			check(t, db.Update(func(tx *Tx) error {
				write(tx, next)
				_ = tx.Try(func() error { write(tx, map[string]string{}); return errcode.Invalid })
				return nil
			}))
			model = next
		}
		compare := func() {
			prefix, from, key := rapid.StringMatching("[abc]?").Draw(rt, "prefix"), keys.Draw(rt, "from"), keys.Draw(rt, "key")
			var got, want []string
			for _, k := range slices.Sorted(maps.Keys(model)) {
				if strings.HasPrefix(k, prefix) && k >= prefix+from {
					want = append(want, k+"="+model[k])
				}
			}
			want = append(want, model[key])
			check(t, db.View(func(tx *Tx) error {
				for k, row := range words.Scan(tx, Key(prefix), Key(from)) {
					got = append(got, prefix+string(k)+"="+row.Value)
				}
				got = append(got, words.Get(tx, Key(key)).GetValue())
				return nil
			}))
			if !slices.Equal(got, want) {
				rt.Errorf("got %q, want %q", got, want)
			}
		}
		// These are the steps of a flush, with an update in its midst.
		update()
		frozen := db.freeze()
		update()
		compare()
		digest, err := db.file.write(frozen)
		check(t, err)
		db.file.digest = digest
		compare()
		db.frozen = newLayer()
		compare()
	})
}

func TestViewsSeeWholeUpdatesWhileFlushesGoOn(t *testing.T) {
	const updates, rows = 2000, 7
	db := open(t)
	number := func(row *wrapperspb.StringValue) int {
		n, _ := strconv.Atoi(row.GetValue())
		return n
	}
	var all errgroup.Group
	all.Go(func() (err error) {
		for i := 1; i <= updates && err == nil; i++ {
			err = db.Update(func(tx *Tx) error {
				words.Put(tx, IDs(uint64(i%rows)), wrapperspb.String(strconv.Itoa(i)))
				other.Put(tx, nil, wrapperspb.String(strconv.Itoa(i)))
				return nil
			})
		}
		return err
	})
	for _, between := range []func() error{db.Flush, func() error { return nil }} {
		all.Go(func() (err error) {
			for last := 0; last < updates && err == nil; {
				err = errors.Join(between(), db.View(func(tx *Tx) error {
					now := number(other.Get(tx, nil))
					for _, row := range words.Scan(tx, nil, nil) {
						if n := number(row); n > now || n <= now-rows || now < last {
							return errcode.Corrupt.Errorf("after update %d, a view of update %d has a row of update %d", last, now, n)
						}
					}
					last = now
					return nil
				}))
			}
			return err
		})
	}
	check(t, all.Wait())
}

package kvstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tusk/tusk/internal/base/errcode"
)

func TestDamageStopsTheStore(t *testing.T) {
	damages := map[string]func(rows *bbolt.Bucket) error{
		"flipped bit": func(rows *bbolt.Bucket) error {
			value := bytes.Clone(rows.Get([]byte("wa")))
			value[2] ^= 1
			return rows.Put([]byte("wa"), value)
		},
		"another key's value": func(rows *bbolt.Bucket) error { return rows.Put([]byte("wa"), bytes.Clone(rows.Get([]byte("wb")))) },
		"cut short":           func(rows *bbolt.Bucket) error { return rows.Put([]byte("wa"), []byte{0}) },
	}
	for damageName, damage := range damages {
		for useName, use := range uses([]string{"a"}) {
			t.Run(damageName+"/"+useName, func(t *testing.T) {
				db := open(t, "a", "b")
				check(t, db.file.Update(func(tx *bbolt.Tx) error { return damage(tx.Bucket(rowsBucket)) }))
				wantStopped(t, db, use(db))
				if db.View(func(*Tx) error { return nil }) == nil {
					t.Error("the store still serves")
				}
			})
		}
	}
}

func TestALostRowIsInNoSnapshot(t *testing.T) {
	db := open(t, "a", "b")
	check(t, db.Verify(t.Context()))
	check(t, db.file.Update(func(tx *bbolt.Tx) error { return tx.Bucket(rowsBucket).Delete([]byte("wa")) }))
	wantStopped(t, db, db.Verify(t.Context()))
}

func TestAFileThatGoesBackAsAWholeIsNeitherSavedNorWrittenTo(t *testing.T) {
	for name, use := range map[string]func(*DB) error{
		"scan": func(db *DB) error { return db.Verify(t.Context()) },
		"flush": func(db *DB) error {
			check(t, db.Update(func(tx *Tx) error { words.Delete(tx, Key("a")); return nil }))
			return db.Flush()
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t, "a", "b")
			check(t, db.file.Update(func(tx *bbolt.Tx) error {
				rows := tx.Bucket(rowsBucket)
				before := rows.Sequence() - digestTerm(rows.Get([]byte("wb")))
				return errors.Join(rows.Delete([]byte("wb")), rows.SetSequence(before))
			}))
			wantStopped(t, db, use(db))
		})
	}
}

func TestAFlippedBitAnywhereIsHarmlessOrRefused(t *testing.T) {
	t.Parallel()
	const seed, rows, pageHeader = 1, 300, 16
	t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	var list []string
	for i := range rows {
		list = append(list, fmt.Sprintf("word%03d", i))
	}
	path := filepath.Join(t.TempDir(), "state.db")
	db := open(t, list...)
	check(t, db.file.View(func(tx *bbolt.Tx) error { return tx.CopyFile(path, 0o600) }))
	intact, err := os.ReadFile(path)
	check(t, err)

	refused := 0
	for at := 2 * os.Getpagesize(); at < len(intact); at++ { // bbolt checks the first two pages itself
		inPage := at % os.Getpagesize()
		if inPage >= 4*pageHeader && rng.IntN(40) > 0 {
			continue
		}
		spoilt := bytes.Clone(intact)
		spoilt[at] ^= 1 << rng.IntN(8)
		check(t, os.WriteFile(path, spoilt, 0o600))
		right, reading, verifying := readAll(t, path, list)
		switch err := errors.Join(reading, verifying); {
		case !right && reading == nil:
			t.Errorf("with byte %d damaged the rows were wrong, and Verify gave %v", at, verifying)
		case errors.Is(err, errcode.Corrupt), errors.Is(err, errcode.Unsupported):
			refused++
		case err != nil:
			t.Errorf("with byte %d damaged: %v", at, err)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

// readAll reports whether the store at path gives the words, by key and in a scan.
func readAll(t *testing.T, path string, list []string) (right bool, reading, verifying error) {
	db, err := Open(path)
	if err != nil {
		return false, err, nil
	}
	defer db.Close()
	var got, scanned []string
	err = db.View(func(tx *Tx) error {
		for _, word := range list {
			got = append(got, words.Get(tx, Key(word)).GetValue())
		}
		for _, row := range words.Scan(tx, nil, nil) {
			scanned = append(scanned, row.Value)
		}
		return nil
	})
	if err != nil {
		return false, context.Cause(db.Health()), nil
	}
	if db.Verify(t.Context()) != nil {
		verifying = context.Cause(db.Health())
	}
	return slices.Equal(got, list) && slices.Equal(scanned, list), nil, verifying
}

func TestTheDigestFollowsChanges(t *testing.T) {
	db := open(t, "a", "b", "c")
	check(t, db.Update(func(tx *Tx) error {
		words.Put(tx, Key("a"), wrapperspb.String("changed"))
		words.Delete(tx, Key("b"))
		words.Delete(tx, Key("never there"))
		return nil
	}))
	check(t, db.Verify(t.Context()))
	restored := open(t)
	check(t, restored.Restore(bytes.NewReader(save(t, db))))
	check(t, restored.Verify(t.Context()))
}

// corrupt changes the file of an open store, as a faulty disk might.
func corrupt(t *testing.T, db *DB, at int64, data ...byte) {
	f, err := os.OpenFile(db.path, os.O_WRONLY, 0)
	check(t, err)
	_, err = f.WriteAt(data, at)
	check(t, errors.Join(err, f.Close()))
}

func wantStopped(t *testing.T, db *DB, err error) {
	t.Helper()
	if !errors.Is(err, errcode.Unavailable) || !errors.Is(context.Cause(db.Health()), errcode.Corrupt) {
		t.Errorf("got %v, and the store's health is %v", err, context.Cause(db.Health()))
	}
}

// uses lists the operations that must notice when some of a store's rows are lost.
func uses(list []string) map[string]func(*DB) error {
	return map[string]func(*DB) error{
		"get": func(db *DB) error {
			return db.View(func(tx *Tx) error {
				for _, word := range list {
					words.Get(tx, Key(word))
				}
				return nil
			})
		},
		"scan": func(db *DB) error {
			return db.View(func(tx *Tx) error {
				for range words.Scan(tx, nil, nil) {
				}
				return nil
			})
		},
		"flush": func(db *DB) error {
			return errors.Join(db.Update(func(tx *Tx) error {
				for _, word := range list {
					words.Delete(tx, Key(word))
				}
				return nil
			}), db.Flush())
		},
		"snapshot": func(db *DB) error { return db.Verify(context.Background()) },
	}
}

func TestRowsThatAPagesCountHidesAreMissed(t *testing.T) {
	t.Parallel()
	const countAt = 10 // in a page's header
	var list []string
	for i := range 20 {
		list = append(list, fmt.Sprintf("%0700d", i)) // so long that the tree has three levels
	}
	intact, kinds := stopFlushing(open(t, list...)), map[string]bool{}
	check(t, intact.file.View(func(tx *bbolt.Tx) error {
		for id := 2; int64(id*os.Getpagesize()) < tx.Size(); id++ {
			page, err := tx.Page(id)
			check(t, err)
			if kinds[page.Type] = true; page.Type != "leaf" && page.Type != "branch" || id == int(tx.Cursor().Bucket().Root()) {
				continue
			}
			for name, use := range uses(list) {
				t.Run(fmt.Sprint(name, " of page ", id), func(t *testing.T) {
					path := filepath.Join(t.TempDir(), "state.db")
					check(t, tx.CopyFile(path, 0o600))
					db, err := Open(path)
					check(t, err)
					defer db.Close()
					corrupt(t, db, int64(id*os.Getpagesize()+countAt), binary.NativeEndian.AppendUint16(nil, uint16(page.Count-1))...)
					wantStopped(t, db, use(db))
				})
			}
			id += page.OverflowCount
		}
		return nil
	}))
	if !kinds["leaf"] || !kinds["branch"] {
		t.Errorf("the pages were of the kinds %v", kinds)
	}
}

func TestADamagedMetaPageTakesNoChangeBack(t *testing.T) {
	const checksumAt = 72
	for name, use := range uses([]string{"a"}) {
		t.Run(name, func(t *testing.T) {
			db := stopFlushing(open(t, "a"))
			corrupt(t, db, int64(db.file.committed%2*os.Getpagesize()+checksumAt), make([]byte, 8)...)
			wantStopped(t, db, use(db))
		})
	}
}

func TestAFileThatIsCutShortStopsTheStoreAndLetsItClose(t *testing.T) {
	for _, pages := range []int{2, 1, 0} {
		for name, use := range uses([]string{"a"}) {
			t.Run(fmt.Sprint(name, " of ", pages, " pages"), func(t *testing.T) {
				db := stopFlushing(open(t, "a"))
				check(t, db.Update(func(tx *Tx) error { words.Put(tx, Key("b"), wrapperspb.String("b")); return nil }))
				check(t, os.Truncate(db.path, int64(pages*os.Getpagesize())))
				wantStopped(t, db, use(db))
			})
		}
	}
}

func TestTheLossOfBothMetaPagesStopsTheStore(t *testing.T) {
	db := stopFlushing(open(t, "a"))
	corrupt(t, db, 0, make([]byte, 2*os.Getpagesize())...)
	wantStopped(t, db, uses([]string{"a"})["get"](db))
}

func TestOnlyCorruptionIsReportedAsCorruption(t *testing.T) {
	t.Parallel()
	inUse := open(t).path
	intact, err := os.ReadFile(inUse)
	check(t, err)
	holding := func(data []byte) string {
		path := filepath.Join(t.TempDir(), "state.db")
		check(t, os.WriteFile(path, data, 0o600))
		return path
	}
	for path, want := range map[string]string{
		inUse:                                "is locked by another process",
		t.TempDir():                          "is a directory",
		holding(nil):                         "is damaged",
		holding(intact[:100]):                "is damaged",
		holding(intact[:os.Getpagesize()]):   "is damaged",
		holding(intact[:2*os.Getpagesize()]): "is damaged",
		holding(make([]byte, 1<<16)):         "is damaged",
	} {
		_, err := Open(path)
		if said := fmt.Sprint(err); !strings.Contains(said, path) || !strings.Contains(said, want) || errors.Is(err, errcode.Corrupt) != (want == "is damaged") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

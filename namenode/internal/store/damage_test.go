package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tusk/tusk/internal/fault"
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
	uses := map[string]func(*DB) error{
		"get":  func(db *DB) error { return db.View(func(tx *Tx) error { words.Get(tx, Key("a")); return nil }) },
		"scan": func(db *DB) error { return db.Update(func(tx *Tx) error { words.First(tx, nil, nil); return nil }) },
		"snapshot": func(db *DB) error {
			s, _ := db.Snapshot()
			defer s.Close()
			return s.Save(io.Discard)
		},
	}
	for damageName, damage := range damages {
		for useName, use := range uses {
			t.Run(damageName+"/"+useName, func(t *testing.T) {
				db := open(t, "a", "b")
				check(t, db.bolt.Update(func(tx *bbolt.Tx) error { return damage(tx.Bucket(rowsBucket)) }))
				if err := use(db); !errors.Is(err, fault.Unavailable) || db.Health().Err() == nil {
					t.Errorf("got %v, and the store's health is %v", err, db.Health().Err())
				}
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
	check(t, db.bolt.Update(func(tx *bbolt.Tx) error { return tx.Bucket(rowsBucket).Delete([]byte("wa")) }))
	if err := db.Verify(t.Context()); err == nil || !errors.Is(context.Cause(db.Health()), fault.Corrupt) {
		t.Errorf("got %v, and the store's health is %v", err, context.Cause(db.Health()))
	}
}

// A page's header is the only place where damage can hide rows from a lookup until
// the next Verify.
func TestAFlippedBitAnywhereIsHarmlessOrRefused(t *testing.T) {
	const seed, rows, pageHeader = 1, 300, 16
	t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	var list []string
	for i := range rows {
		list = append(list, fmt.Sprintf("word%03d", i))
	}
	path := filepath.Join(t.TempDir(), "state.db")
	db := open(t, list...)
	check(t, db.bolt.View(func(tx *bbolt.Tx) error { return tx.CopyFile(path, 0o600) }))
	sound, err := os.ReadFile(path)
	check(t, err)

	refused := 0
	for at := 2 * os.Getpagesize(); at < len(sound); at++ { // bbolt checks the first two pages itself
		inPage := at % os.Getpagesize()
		if inPage >= 4*pageHeader && rng.IntN(40) > 0 {
			continue
		}
		spoilt := bytes.Clone(sound)
		spoilt[at] ^= 1 << rng.IntN(8)
		check(t, os.WriteFile(path, spoilt, 0o600))
		right, reading, verifying := readAll(t, path, list)
		switch err := errors.Join(reading, verifying); {
		case !right && reading == nil && (inPage >= pageHeader || verifying == nil):
			t.Errorf("with byte %d damaged the rows were wrong, and Verify gave %v", at, verifying)
		case errors.Is(err, fault.Corrupt), errors.Is(err, fault.Unsupported):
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

package kvstore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
)

var (
	words = NewTable[wrapperspb.StringValue]('w')
	other = NewTable[wrapperspb.StringValue]('x')
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a new store in which each word is a key and its own value.
func open(t *testing.T, list ...string) *DB {
	db, err := Open(filepath.Join(t.TempDir(), "state.db"))
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	check(t, db.Update(func(tx *Tx) error {
		for _, w := range list {
			words.Put(tx, Key(w), wrapperspb.String(w))
		}
		return nil
	}))
	check(t, db.Flush())
	return db
}

func wantWords(t *testing.T, db *DB, prefix, from Key, want ...string) {
	t.Helper()
	var got []string
	check(t, db.View(func(tx *Tx) error {
		for _, row := range words.Scan(tx, prefix, from) {
			got = append(got, row.Value)
		}
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func save(t *testing.T, db *DB) []byte {
	var buf bytes.Buffer
	check(t, db.Save(&buf))
	return buf.Bytes()
}

func TestScanKeepsToItsTableAndPrefix(t *testing.T) {
	db := open(t, "b2", "a", "b1", "b", "c")
	check(t, db.Update(func(tx *Tx) error {
		other.Put(tx, Key("d"), wrapperspb.String("d"))
		return nil
	}))
	wantWords(t, db, nil, nil, "a", "b", "b1", "b2", "c")
	wantWords(t, db, Key("b"), nil, "b", "b1", "b2")
	wantWords(t, db, Key("b"), After("1"), "b2")
}

func TestTryTakesBackItsOwnWrites(t *testing.T) {
	db := open(t, "changed", "deleted")
	check(t, db.Update(func(tx *Tx) error {
		words.Put(tx, Key("earlier"), wrapperspb.String("earlier"))
		if tx.Try(func() error {
			words.Put(tx, Key("added"), wrapperspb.String("added"))
			words.Put(tx, Key("changed"), wrapperspb.String("once"))
			words.Put(tx, Key("changed"), wrapperspb.String("twice"))
			words.Delete(tx, Key("deleted"))
			return errcode.Invalid
		}) == nil {
			t.Error("Try hid the error")
		}
		return nil
	}))
	wantWords(t, db, nil, nil, "changed", "deleted", "earlier")
}

func TestRestoreReplacesAllRowsUnderAnOpenSnapshot(t *testing.T) {
	saved := save(t, open(t, "a", "b"))
	db := open(t, "old")
	before := save(t, db)
	held, err := db.Snapshot()
	check(t, err)
	check(t, db.Restore(bytes.NewReader(saved)))
	wantWords(t, db, nil, nil, "a", "b")
	var late bytes.Buffer
	check(t, errors.Join(held.Save(&late), held.Close()))
	if !bytes.Equal(late.Bytes(), before) || !bytes.Equal(save(t, db), saved) {
		t.Error("a snapshot's bytes changed across the restore")
	}
}

func TestBadSnapshotChangesNothing(t *testing.T) {
	saved := save(t, open(t, "a", "b"))
	db := open(t, "old")
	for i := range saved {
		flipped := bytes.Clone(saved)
		flipped[i] ^= 0x40
		for what, bad := range map[string][]byte{"cut": saved[:i], "flipped": flipped} {
			if db.Restore(bytes.NewReader(bad)) == nil {
				t.Errorf("a snapshot %s at byte %d was restored", what, i)
			}
		}
	}
	wantWords(t, db, nil, nil, "old")
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	db := open(t, "a")
	check(t, db.file.Update(func(tx *bbolt.Tx) error { return tx.Bucket(formatBucket).SetSequence(uint64(feature.Newest + 1)) }))
	check(t, db.Close())
	before, err := os.ReadFile(db.path)
	check(t, err)
	if _, err := Open(db.path); !errors.Is(err, errcode.Unsupported) {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(db.path); !bytes.Equal(before, after) {
		t.Error("the file was changed")
	}
}

func TestARaisedFormatReachesTheFileAndItsSnapshots(t *testing.T) {
	formatOf := func(db *DB) (format uint64) {
		check(t, db.file.View(func(tx *bbolt.Tx) error { format = tx.Bucket(formatBucket).Sequence(); return nil }))
		return format
	}
	db, restored := open(t, "a"), open(t, "b")
	check(t, db.Update(func(tx *Tx) error { tx.RaiseFormat(feature.Level2); return nil }))
	var snapshot bytes.Buffer
	check(t, db.Save(&snapshot))
	before := formatOf(restored)
	check(t, restored.Restore(&snapshot))
	if got := [3]uint64{formatOf(db), before, formatOf(restored)}; got != [3]uint64{2, 1, 2} {
		t.Errorf("the file, another, and that one restored have formats %v", got)
	}
}

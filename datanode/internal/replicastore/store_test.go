package replicastore

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/datanode/internal/vfs/memfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/proto/fspb"
)

func TestStoredFormat(t *testing.T) {
	fsys := memfs.New()
	put(t, openStore(t, fsys), spec, []byte("123456789"))
	header := func(phase, sequence, synced string) string {
		body := "54435243" + "01" + phase + "02" + "09" + sequence + "0000000000000001" + "0000000000000000" + "000000000000000a" +
			synced + "0000000000000009e3069283"
		b, err := hex.DecodeString(body)
		check(t, err)
		return body + hex.EncodeToString(checksum.CRC32C.Append(nil, b))
	}
	for path, want := range map[string]string{
		dataPath: hex.EncodeToString([]byte("123456789")),
		sumsPath: header("02", "00000002", "000000000000000000000000") + header("03", "00000003", "0000000000000009e3069283") + "e3069283",
	} {
		fsys.Tamper(path, func(b []byte) []byte {
			if got := hex.EncodeToString(b); got != want {
				t.Errorf("%s holds\n%s, want\n%s", path, got, want)
			}
			return b
		})
	}
}

func TestCloseSyncsThreeTimes(t *testing.T) {
	fsys := memfs.New()
	s := openStore(t, fsys)
	var syncs atomic.Int32
	fsys.SetHook(func(op, _ string) error {
		if strings.HasPrefix(op, "Sync") {
			syncs.Add(1)
		}
		return nil
	})
	put(t, s, spec, sample(100))
	if got := syncs.Load(); got != 3 {
		t.Fatalf("%d syncs, want one each for data, checksums and directory", got)
	}
}

func TestTornTailFallsBack(t *testing.T) {
	fsys, data := memfs.New(), sample(900)
	w := create(t, openStore(t, fsys), spec, data[:700])
	check(t, w.Sync())
	check(t, w.Write(part(data, 512, 900)))
	// The new CRC reached the disk, and the new bytes did not.
	image := fsys.Kill()
	image.Tamper(dataPath, func(b []byte) []byte { return b[:700] })
	s := openStore(t, image)
	wantBytes(t, s, data[:700])
	if got := s.Describe(blockID).GetState(); got != interrupted {
		t.Fatalf("state is %v", got)
	}
}

func TestFailedSyncIsNotRepeated(t *testing.T) {
	fsys, data := memfs.New(), sample(2000)
	s := openStore(t, fsys)
	w := create(t, s, spec, data[:700])
	check(t, w.Sync())
	check(t, w.Write(part(data, 700, 2000)))
	fsys.SetHook(func(op, path string) error {
		if op == "Sync" && path == dataPath {
			fsys.SetHook(nil)
			return syscall.EIO
		}
		return nil
	})
	wantKind(t, w.Sync(), errcode.Corrupt)
	wantKind(t, w.Sync(), errcode.Fenced)
	_, err := s.BeginRecovery(blockID, 2)
	wantKind(t, err, errcode.Corrupt)
	wantBytes(t, openStore(t, fsys.Kill()), data[:700])
}

func TestWriterRefusesGapsAndWrongEnds(t *testing.T) {
	s, data := openStore(t, memfs.New()), sample(2000)
	w := create(t, s, spec, data[:512])
	wantKind(t, w.Write(part(data, 1024, 2000)), errcode.Invalid)
	wantKind(t, w.Finish(511), errcode.Invalid)
	_, err := s.Create(spec)
	wantKind(t, err, errcode.Exists)
	check(t, w.Finish(512))
}

func TestReaderKeepsItsView(t *testing.T) {
	s, data := openStore(t, memfs.New()), sample(900)
	w := create(t, s, spec, data[:700])
	w.Acknowledge(600)
	r, err := s.Read(&fspb.Block{Id: blockID, Stamp: 1, Length: 700})
	check(t, err)
	defer r.Close()
	check(t, w.Write(part(data, 700, 900)))
	sums, err := r.AppendSums(nil, 0, 700)
	check(t, err)
	if !bytes.Equal(sums, checksum.CRC32C.Append(nil, data[:700])) || r.Replica().GetVisibleLength() != 600 {
		t.Fatalf("the reader sees sums %x and %v", sums, r.Replica())
	}

	// A truncation during a read is not corruption.
	_, err = s.BeginRecovery(blockID, 2)
	check(t, err)
	check(t, s.FinishRecovery(&fspb.Block{Id: blockID, Stamp: 2, Length: 10}))
	_, err = r.Tail(700)
	wantKind(t, err, errcode.NotFound)
	if damaged := s.Damaged(); len(damaged) != 0 {
		t.Fatalf("damaged: %v", damaged)
	}
}

func TestReadersDoNotWaitForSync(t *testing.T) {
	fsys, data := memfs.New(), sample(700)
	s := openStore(t, fsys)
	w := create(t, s, spec, data)
	looked := false
	fsys.SetHook(func(op, path string) error {
		if op == "Sync" && path == dataPath {
			w.Acknowledge(700)
			r, err := s.Check(blockID)
			looked = err == nil && r.GetVisibleLength() == 700
			wantBytes(t, s, data)
		}
		return nil
	})
	if check(t, w.Sync()); !looked {
		t.Fatal("the replica could not be seen during its sync")
	}
}

func TestReplicaMatchesOnStampAndLength(t *testing.T) {
	s := openStore(t, memfs.New())
	put(t, s, Spec{ID: blockID, Stamp: 5, Checksum: checksum.CRC32C}, sample(100))
	for _, b := range []*fspb.Block{{Id: blockID, Stamp: 6, Length: 100}, {Id: blockID, Stamp: 5, Length: 101}, {Id: 8}} {
		_, err := s.Read(b)
		wantKind(t, err, errcode.NotFound)
	}
	for claim, kind := range map[ReopenSpec]errcode.Kind{
		{ID: blockID, Stamp: 6, NewStamp: 7, MinLength: 100, MaxLength: 100}: errcode.NotFound,
		{ID: blockID, Stamp: 5, NewStamp: 7, MinLength: 101, MaxLength: 200}: errcode.NotFound,
		{ID: blockID, Stamp: 5, NewStamp: 7, MinLength: 99, MaxLength: 99}:   errcode.NotFound,
		{ID: blockID, Stamp: 3, NewStamp: 4, MinLength: 100, MaxLength: 100}: errcode.Fenced,
	} {
		_, err := s.Reopen(claim)
		wantKind(t, err, kind)
	}
	appending := ReopenSpec{ID: blockID, Stamp: 5, NewStamp: 5, MinLength: 100, MaxLength: 100, Finalized: true}
	_, err := s.Reopen(appending)
	check(t, err)
	_, err = s.Reopen(appending)
	wantKind(t, err, errcode.Invalid)
}

func TestRecoveryFences(t *testing.T) {
	fsys, data := memfs.New(), sample(900)
	s := openStore(t, fsys)
	w := create(t, s, spec, data[:700])
	r, err := s.BeginRecovery(blockID, 5)
	check(t, err)
	if r.GetState() != writing || r.GetBlock().GetLength() != 700 {
		t.Fatalf("recovery found %v", r)
	}
	wantKind(t, w.Write(part(data, 700, 900)), errcode.Fenced)
	if r, err := s.BeginRecovery(8, 5); r != nil || err != nil {
		t.Fatalf("recovery of a block that is not here: %v, %v", r, err)
	}

	s = openStore(t, fsys.CutPower(nil))
	_, err = s.Create(Spec{ID: 8, Stamp: 4, Checksum: checksum.CRC32C})
	wantKind(t, err, errcode.Fenced)
	_, err = s.Reopen(ReopenSpec{ID: blockID, Stamp: 1, NewStamp: 4, MaxLength: 900})
	wantKind(t, err, errcode.Fenced)
	_, err = s.BeginRecovery(blockID, 4)
	wantKind(t, err, errcode.Fenced)
	wantKind(t, s.FinishRecovery(&fspb.Block{Id: blockID, Stamp: 4, Length: 1}), errcode.Fenced)
	wantKind(t, s.FinishRecovery(&fspb.Block{Id: blockID, Stamp: 6, Length: 1}), errcode.Invalid)
	wantKind(t, s.FinishRecovery(&fspb.Block{Id: blockID, Stamp: 5, Length: 701}), errcode.Invalid)
	agreed := &fspb.Block{Id: blockID, Stamp: 5, Length: 600}
	check(t, s.FinishRecovery(agreed))
	check(t, s.FinishRecovery(agreed))

	// Delayed retries of the recovery must not undo an append made under the same generation stamp.
	w, err = s.Reopen(ReopenSpec{ID: blockID, Stamp: 5, NewStamp: 5, MinLength: 600, MaxLength: 600, Finalized: true})
	check(t, err)
	_, err = s.BeginRecovery(blockID, 5)
	check(t, err)
	check(t, w.Write(part(data, 600, 900)))
	check(t, w.Finish(900))
	wantKind(t, s.FinishRecovery(agreed), errcode.Fenced)
	wantBytes(t, s, data)
}

func TestTombstoneAges(t *testing.T) {
	for index, kept := range map[uint64]bool{9: true, 10: false, 11: false} {
		fsys := memfs.New()
		put(t, openStore(t, fsys), spec, sample(100))
		fsys = fsys.CutPower(nil)
		s := openStore(t, fsys)
		check(t, tombstone(s, index))
		if got := slices.Contains(fsys.CutPower(nil).Paths(), dataPath); got != kept || (s.Describe(blockID) != nil) != kept {
			t.Errorf("tombstone %d on a replica of index 10: kept is %t", index, got)
		}
	}
}

func TestTombstoneDefeatsWrites(t *testing.T) {
	fsys, data := memfs.New(), sample(100)
	s := openStore(t, fsys)
	w := create(t, s, spec, data)
	c, err := s.Receive(spec, 100, true)
	check(t, err)
	check(t, c.Write(part(data, 0, 100)))
	check(t, tombstone(s, 11))
	wantKind(t, w.Finish(100), errcode.Fenced)
	wantKind(t, c.Finish(100), errcode.Fenced)
	w.Close()
	c.Close()
	if paths := fsys.Paths(); !slices.Equal(paths, []string{"/a/identity"}) || len(s.entries) != 0 {
		t.Fatalf("left behind: %v, %v", paths, s.entries)
	}
}

func TestTombstoneDefeatsLateWrites(t *testing.T) {
	fsys := memfs.New()
	check(t, tombstone(openStore(t, fsys), 11))
	s := openStore(t, fsys.CutPower(nil))
	_, err := s.Create(spec)
	wantKind(t, err, errcode.Fenced)
	wantKind(t, copyIn(s, spec, sample(100)), errcode.Fenced)
	check(t, copyIn(s, Spec{ID: blockID, Stamp: 1, Index: 12, Checksum: checksum.CRC32C}, sample(100)))
}

func TestFencesAreBounded(t *testing.T) {
	var b fenceTable
	b.add(blockID, blockFence{deletedIndex: 11}, true)
	for id := range uint64(5 * minFencesKept) {
		b.add(100+id, blockFence{deletedIndex: 12}, false)
	}
	wantKind(t, b.check(spec), errcode.Fenced)
	wantKind(t, b.check(Spec{ID: 100 + 4*minFencesKept, Index: 12}), errcode.Fenced)
	if n := len(b.memoryOnly.older) + len(b.memoryOnly.newer); n > 2*minFencesKept {
		t.Fatalf("%d fences are held", n)
	}
}

func TestLateCopyReplacesNothingNewer(t *testing.T) {
	s, data := openStore(t, memfs.New()), sample(200)
	current := Spec{ID: blockID, Stamp: 5, Index: 10, Checksum: checksum.CRC32C}
	put(t, s, current, data)
	wantKind(t, copyIn(s, spec, data), errcode.Fenced)
	wantKind(t, copyIn(s, current, data[:100]), errcode.Fenced)
	w, err := s.Reopen(ReopenSpec{ID: blockID, Stamp: 5, NewStamp: 5, MinLength: 200, MaxLength: 200})
	check(t, err)
	wantKind(t, copyIn(s, current, data), errcode.Fenced)
	check(t, w.Finish(200))
}

func TestWriteDoesNotAllocate(t *testing.T) {
	s := openStore(t, vfs.OS{}, t.TempDir())
	defer s.Close()
	w := create(t, s, spec, nil)
	defer w.Close()
	write := part(sample(1024), 0, 1024)
	if n := testing.AllocsPerRun(100, func() {
		check(t, w.Write(write))
		write.Offset += 1024
	}); n != 0 {
		t.Fatalf("%v allocations a write", n)
	}
}

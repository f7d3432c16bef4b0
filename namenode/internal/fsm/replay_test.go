package fsm

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// afterCrash opens a copy of a machine's file, as it is now.
func afterCrash(t *testing.T, path string) *Machine {
	// A flush in progress may write to the file. Reading the same bytes twice shows that none did.
	var image, again []byte
	for image == nil || !bytes.Equal(image, again) {
		var err error
		image = again
		if again, err = os.ReadFile(path); err != nil {
			t.Fatal(err)
		}
	}
	path = filepath.Join(t.TempDir(), "state.db")
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func TestReplayMakesUpForWhatACrashLost(t *testing.T) {
	f := newFixture(t)
	f.write("/a/f", 512, 7)
	f.do(&fspb.Namenode{RaftId: "r2", Name: "joined", Addr: "nn:2"})
	crashed := afterCrash(t, f.path)
	equal(t, len(readView(&fixture{Machine: crashed, t: t}, (*View).Namenodes)), 2)

	// A flush may fall just before a crash, but not before each of many.
	for i := 0; crashed.Applied() == f.Applied(); i++ {
		once := command(creation(fmt.Sprint("/a/once", i)))
		once.RequestId = fmt.Sprint(i)
		f.ok(f.batch(once)[0])
		f.do(&fspb.DeleteRequest{Path: "/a", Recursive: true})
		f.write("/a/g", 512)
		crashed = afterCrash(t, f.path)
	}
	if _, err := crashed.Apply(f.log); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(saved(t, crashed), saved(t, f.Machine)) {
		t.Error("the replayed state differs")
	}
}

// BenchmarkApply makes files of one block, in batches such as 64 clients cause.
func BenchmarkApply(b *testing.B) {
	const clients = 64
	f := newFixture(b)
	batch := func(op func(client int) *fsmpb.Command) []*fsmpb.Result {
		entries := make([]Entry, clients)
		for c := range entries {
			e := Entry{f.Applied() + uint64(1+c), op(c)}
			e.Command.Caller, e.Command.RequestId = f.who, fmt.Sprintf("%026d%08d", c, e.Index)
			entries[c] = e
		}
		results, err := f.Apply(entries)
		if err != nil {
			b.Fatal(err)
		}
		f.ok(results[0])
		return results
	}
	b.ReportAllocs()
	for round := 0; b.Loop(); round++ {
		files := batch(func(c int) *fsmpb.Command {
			return &fsmpb.Command{Op: &fsmpb.Command_Create{Create: creation(fmt.Sprintf("/data/%d/part-%d", round, c))}}
		})
		lease := func(c int) *fspb.Lease { return &fspb.Lease{FileId: files[c].Status.Id, Holder: "w"} }
		opened := batch(func(c int) *fsmpb.Command {
			return &fsmpb.Command{Op: &fsmpb.Command_AddBlock{AddBlock: &fsmpb.AddBlock{Lease: lease(c), Pipeline: []uint64{1, 2, 3}}}}
		})
		batch(func(c int) *fsmpb.Command {
			return &fsmpb.Command{Op: &fsmpb.Command_Complete{Complete: &fspb.CompleteRequest{Lease: lease(c), Last: sized(opened[c].Block.Version(), 1)}}}
		})
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*clients), "ns/file")
}

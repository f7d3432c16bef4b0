package client_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/tusk/tusk/client"
)

func TestAnyMixOfEditsReadsBack(t *testing.T) {
	c, ctx := start(t), t.Context()
	check(t, c.WriteFile(ctx, "/f", nil, 0o644))
	rapid.Check(t, func(rt *rapid.T) {
		check(t, c.Truncate(ctx, "/f", 0))
		var want []byte
		for range rapid.IntRange(1, 2).Draw(rt, "rounds") {
			w := must(c.Append(ctx, "/f"))
			for _, size := range rapid.SliceOfN(rapid.IntRange(0, blockSize+600), 0, 3).Draw(rt, "writes") {
				must(w.Write(noise(size)))
				want = append(want, noise(size)...)
				if flush := rapid.SampledFrom([]func() error{nil, w.Flush, w.Sync}).Draw(rt, "flush"); flush != nil {
					check(t, flush())
					holds(t, c, "/f", want)
				}
			}
			check(t, w.Close())
			want = want[:len(want)-rapid.IntRange(0, len(want)).Draw(rt, "cut")]
			check(t, c.Truncate(ctx, "/f", int64(len(want))))
			holds(t, c, "/f", want)
		}
	})
}

func TestALeaseLastsAsLongAsItsWriter(t *testing.T) {
	c, ctx := start(t), t.Context()
	idle := must(c.Create(ctx, "/idle", client.CreateOptions{}))
	must(idle.Write([]byte("before ")))
	check(t, idle.Flush())
	if _, err := c.Append(ctx, "/idle"); !errors.Is(err, client.ErrLeased) {
		t.Errorf("a second writer got %v", err)
	}

	dead, synced := must(c.Create(ctx, "/dead", client.CreateOptions{})), noise(blockSize+10)
	must(dead.Write(synced))
	check(t, dead.Sync())
	dead.Abort()
	await(t, func() bool { return !must(c.Stat(ctx, "/dead")).IsOpen() })
	holds(t, c, "/dead", synced)

	// The idle writer has now been quiet for longer than a lease.
	must(idle.Write([]byte("after")))
	check(t, idle.Close())
	holds(t, c, "/idle", []byte("before after"))
}

func TestARecoveredFileIsClosedToItsOldWriter(t *testing.T) {
	c, ctx := start(t), t.Context()
	w := must(c.Create(ctx, "/f", client.CreateOptions{}))
	must(w.Write([]byte("kept")))
	check(t, w.Flush())
	check(t, c.Recover(ctx, "/f"))
	_, _ = w.Write([]byte("lost"))
	if err := w.Close(); err == nil {
		t.Error("the old writer closed the file")
	}
	holds(t, c, "/f", []byte("kept"))
}

func TestAWriterFollowsARename(t *testing.T) {
	c, ctx := start(t), t.Context()
	w, data := must(c.Create(ctx, "/old/f", client.CreateOptions{Parents: true})), noise(3*blockSize)
	must(w.Write(data[:100]))
	check(t, c.Rename(ctx, "/old", "/new"))
	must(w.Write(data[100:]))
	check(t, w.Close())
	holds(t, c, "/new/f", data)
}

func TestAnAtomicWriteIsAllOrNothing(t *testing.T) {
	c, ctx := start(t), t.Context()
	name, opts := "/"+strings.Repeat("é", 127), client.CreateOptions{Atomic: true, Overwrite: true}
	check(t, c.WriteFile(ctx, name, []byte("old"), 0o644))

	broken := errors.New("broken input")
	w := must(c.Create(ctx, name, opts))
	if _, err := w.ReadFrom(io.MultiReader(bytes.NewReader(noise(5000)), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	w.Abort()
	if left := must(c.Glob(ctx, "/*")); len(left) != 1 {
		t.Errorf("an aborted write left %d files", len(left))
	}

	// The loser of a race must not publish the winner's unfinished file.
	loser := must(c.Create(ctx, name, opts))
	winner := must(c.Create(ctx, name, opts))
	must(winner.Write([]byte("new")))
	if err := loser.Close(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the loser got %v", err)
	}
	holds(t, c, name, []byte("old"))
	check(t, winner.Close())
	holds(t, c, name, []byte("new"))

	late := must(c.Create(ctx, "/taken", client.CreateOptions{Atomic: true}))
	check(t, must(c.Create(ctx, "/taken", client.CreateOptions{})).Close())
	if err := late.Close(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a write without Overwrite replaced a newer file: %v", err)
	}
}

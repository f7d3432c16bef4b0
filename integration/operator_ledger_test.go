package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/internal/base/backoff"
)

const (
	ledgerWriters = 2
	ledgerPause   = 20 * time.Millisecond // between a writer's files
	ledgerTimeout = 2 * time.Minute
)

// A ledger writes files into one directory, whatever fails meanwhile, and records those that were acknowledged.
type ledger struct {
	c       *cluster
	files   *client.Client
	dir     string
	stop    context.CancelFunc
	writing sync.WaitGroup

	mu           sync.Mutex
	acknowledged []ledgerFile
	forgotten    []span
}

type span struct{ start, end time.Time }

func (s span) overlaps(o span) bool { return !s.start.After(o.end) && !o.start.After(s.end) }

type ledgerFile struct {
	path    string
	seed    int64
	size    int
	written span
}

func (f ledgerFile) data() []byte { return gendata.Bytes(f.seed, f.size) }

func (c *cluster) startLedger(dir string, seed uint64) *ledger {
	c.ok("hdfs mkdir " + dir)
	ctx, stop := context.WithCancel(c.t.Context())
	l := &ledger{c: c, files: c.client(), dir: dir, stop: stop}
	for writer := range uint64(ledgerWriters) {
		l.writing.Go(func() { l.write(ctx, rand.New(rand.NewPCG(seed, writer))) })
	}
	c.t.Cleanup(l.writing.Wait)
	return l
}

func (l *ledger) write(ctx context.Context, rng *rand.Rand) {
	for backoff.Sleep(ctx, ledgerPause) == nil {
		f := ledgerFile{seed: rng.Int64(), size: 1 + rng.IntN(150_000)}
		f.path, f.written.start = fmt.Sprint(l.dir, "/", f.seed), time.Now()
		if l.files.WriteFile(ctx, f.path, f.data(), 0o644) == nil {
			f.written.end = time.Now()
			l.mu.Lock()
			l.acknowledged = append(l.acknowledged, f)
			l.mu.Unlock()
		}
	}
}

// progress waits until a few files that were begun after the call have been acknowledged.
func (l *ledger) progress() {
	const files = 3
	since := time.Now()
	l.c.await(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		recent := slices.DeleteFunc(slices.Clone(l.acknowledged), func(f ledgerFile) bool {
			return f.written.start.Before(since)
		})
		if len(recent) < files {
			return fmt.Errorf("%d files have been written since %s", len(recent), since)
		}
		return nil
	})
}

// forgetSince stops requiring the files that were being written between start and now, because no
// surviving directory need know them.
func (l *ledger) forgetSince(start time.Time) {
	l.forgotten = append(l.forgotten, span{start, time.Now()})
}

// finish stops the writers, and deletes every file but those that must be whole, whose number it returns.
func (l *ledger) finish() int {
	l.stop()
	l.writing.Wait()
	l.acknowledged = slices.DeleteFunc(l.acknowledged, func(f ledgerFile) bool {
		return slices.ContainsFunc(l.forgotten, f.written.overlaps)
	})
	for path := range strings.FieldsSeq(l.c.ok("hdfs ls -C " + l.dir).Stdout) {
		if !slices.ContainsFunc(l.acknowledged, func(f ledgerFile) bool { return f.path == path }) {
			l.c.run("hdfs rm -skipTrash " + path) // its writer may be removing it too
		}
	}
	return len(l.acknowledged)
}

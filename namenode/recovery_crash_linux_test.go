package namenode

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// recoveryProcess returns a process that recovers a cluster from its subdirectories "fresh" and
// "stale". Only "fresh" has /compacted, which is in its snapshot alone, and /logged, which is in
// its log alone. "fresh" also has a snapshot that a crash left half written.
func recoveryProcess(t *testing.T) *process {
	p := emptyProcess(t, "nn0")
	fresh, stale := &member{dir: filepath.Join(p.Dir, "fresh")}, &member{dir: filepath.Join(p.Dir, "stale")}
	p.Rescue = []string{fresh.dir, stale.dir}

	c := newCluster(t, 1, nil)
	m := c.namenodes[0]
	stopAndCopy := func(to *member) {
		m.stop()
		if err := os.CopyFS(to.dir, os.DirFS(m.dir)); err != nil {
			t.Fatal(err)
		}
	}
	stopAndCopy(stale)
	c.start(m, snapshotOften)
	c.mkdir("/compacted")
	c.compact(m)
	m.stop()
	c.start(m)
	c.mkdir("/logged")
	stopAndCopy(fresh)

	fresh.write(t, "state.db", stale.read(t, "state.db"))
	if err := os.Mkdir(filepath.Join(fresh.dir, "snapshots", "half.tmp"), 0o700); err != nil {
		t.Fatal(err)
	}
	fresh.write(t, "snapshots/half.tmp/state.bin", []byte("half"))
	return p
}

func TestARescueTouchesNothingWithoutConsent(t *testing.T) {
	p := recoveryProcess(t)
	p.Rescue, p.Decline = append(p.Rescue, filepath.Join(p.Dir, "mistyped")), true
	steps := 0
	status, err := trace(p.command(t), p.Dir, func(s step) {
		if steps++; s.alters {
			t.Errorf("%s %s", calls[s.number].name, s.path)
		}
	}, func(step) {})
	if err != nil || status != 0 || steps == 0 {
		t.Errorf("after %d steps it ended with status %#x: %v\n%s", steps, status, err, must(os.ReadFile(p.log.Name()))(t))
	}
}

func TestCrashAtEachStepOfARescue(t *testing.T) {
	p := recoveryProcess(t)
	held := (&member{dir: p.Rescue[0]}).files(t)
	for i, w := range crashStates(t, p, func(*atomic.Int64) {}) {
		if !t.Run(fmt.Sprint(i), func(t *testing.T) {
			m := newMember(t, p.Name)
			c := &cluster{t: t, ctx: rpc.WithUser(t.Context(), superuser), namenodes: []*member{m}}
			unpack := func() (fresh, stale string) {
				root := t.TempDir()
				if err := w.writeTo(root); err != nil {
					t.Fatal(err)
				}
				return filepath.Join(root, "fresh"), filepath.Join(root, "stale")
			}

			m.dir, _ = unpack()
			c.wantAllOrError(m)

			fresh, stale := unpack()
			var err error
			if m.dir, _, err = c.recover(fresh, stale); m.dir != fresh {
				t.Fatalf("a second rescue chose %q: %v", m.dir, err)
			}
			aside := must(filepath.Glob(filepath.Join(fresh, "before-*")))(t)
			if !maps.Equal((&member{dir: aside[0]}).files(t), held) {
				t.Errorf("%s is not what the directory held", aside[0])
			}
			c.dial()
			c.start(m)
			c.stat("/compacted")
			c.stat("/logged")
		}) {
			return
		}
	}
}

// wantAllOrError starts a namenode as a service manager would after a crash, with its bootstrap
// flag still set. The namenode must either have every change or refuse to start.
func (c *cluster) wantAllOrError(m *member) {
	c.start(m, func(cfg *Config) { cfg.Bootstrap = true })
	defer m.stop()
	namespace := fspb.NewNamespaceServiceClient(c.direct(m))
	eventually(c.t, "the namenode to serve all that it had, or to refuse", func() bool {
		select {
		case err := <-m.exited:
			wantKind(c.t, err, errcode.Corrupt)
			return true
		default:
			return errOf(namespace.Stat(c.ctx, &fspb.StatRequest{Path: "/logged"})) == nil
		}
	})
}

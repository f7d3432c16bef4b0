package namenode

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/raftnode"
	"github.com/tusk/tusk/proto/fspb"
)

var everyFewChanges = raftnode.SnapshotPolicy{Interval: 10 * time.Millisecond, Threshold: 3, Trailing: 1}

// A crashState is the disk image that a crash would have left, with the number of changes
// acknowledged by then.
type crashState struct {
	image
	acknowledged int64
}

// crashStates runs a namenode until use returns, and returns every distinct state that a crash
// could have left.
func crashStates(t *testing.T, p *process, use func(acknowledged *atomic.Int64)) (all []*crashState) {
	d, seen := newDisk(t, p.Dir), map[string]*crashState{}
	var acknowledged atomic.Int64
	record := func() {
		n := acknowledged.Load()
		for _, im := range d.crashes() {
			digest := im.digest()
			if seen[digest] == nil {
				seen[digest] = &crashState{image: im}
				all = append(all, seen[digest])
			}
			seen[digest].acknowledged = n
		}
	}
	cmd := p.command(t)
	var tracer sync.WaitGroup
	tracer.Go(func() {
		synced := map[string]bool{}
		status, err := trace(cmd, p.Dir, func(step) {}, func(s step) {
			// bbolt writes only pages that nothing points to, until it has synced them.
			if s.alters && s.number != unix.SYS_PWRITE64 {
				record()
			}
			if synced[s.path] = synced[s.path] || s.syncs(); s.number == unix.SYS_PWRITE64 && filepath.Ext(s.path) == ".db" && !synced[s.path] {
				t.Errorf("%s is written before what a killed process left in it is synced", s.path)
			}
			if s.syncs() {
				d.sync(s.fd)
				record()
			}
		})
		if err != nil || status != 0 {
			t.Errorf("the namenode ended with status %#x: %v\n%s", status, err, must(os.ReadFile(p.log.Name()))(t))
		}
	})
	func() {
		defer tracer.Wait()
		defer p.input.Close()
		use(&acknowledged)
	}()
	record()
	if lost := d.unsynced(); len(lost) > 0 {
		t.Errorf("after the namenode has stopped, a power cut would still cost %q", lost)
	}
	t.Logf("%d different wrecks", len(all))
	return all
}

func emptyProcess(t *testing.T, name string) *process {
	p := newProcess(t, name, filepath.Join(must(filepath.EvalSymlinks(t.TempDir()))(t), name))
	if err := os.Mkdir(p.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	return p
}

// makeDirs makes /1, /2 and so on through a namenode, for as long as more says.
func makeDirs(t *testing.T, p *process, made *atomic.Int64, more func() bool) {
	awaitHealth(t, p.http)
	conn := must(failover.Dial([]string{p.addr}, credential))(t)
	defer conn.Close()
	for more() {
		must(fspb.NewNamespaceServiceClient(conn).Mkdir(rpc.WithUser(t.Context(), superuser), &fspb.MkdirRequest{Path: fmt.Sprint("/", made.Load()+1)}))(t)
		made.Add(1)
	}
}

// hangUp closes each connection to the port of a process that has ended, until stop is called. A namenode that starts
// at a new address looks for a clone at its old one, and would wait for seconds on a port that nobody accepts from.
func (p *process) hangUp(t *testing.T) (stop func()) {
	l := must(net.FileListener(p.sockets[0]))(t)
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	})
	return func() {
		_ = l.Close()
		accepting.Wait()
	}
}

// revive starts p, a cluster's only namenode, at a new address from each crashState.
func revive(t *testing.T, p *process, all []*crashState) {
	defer p.hangUp(t)()
	for i, w := range all {
		if !t.Run(fmt.Sprint(i), func(t *testing.T) {
			c := &cluster{t: t, ctx: rpc.WithUser(t.Context(), superuser), namenodes: []*member{newMember(t, p.Name)}}
			if err := w.writeTo(c.namenodes[0].dir); err != nil {
				t.Fatal(err)
			}
			c.dial()
			c.start(c.namenodes[0], func(cfg *Config) { cfg.Bootstrap = w.acknowledged == 0 })
			if kept := c.stat("/").Children; kept < w.acknowledged {
				t.Errorf("%d of %d acknowledged directories are left", kept, w.acknowledged)
			}
		}) {
			return
		}
	}
}

func TestCrashAtEachStepOfFirstStartAndSnapshots(t *testing.T) {
	t.Parallel()
	p := emptyProcess(t, "only")
	p.Bootstrap, p.Snapshots = true, everyFewChanges
	revive(t, p, crashStates(t, p, func(made *atomic.Int64) {
		snapshots := map[string]bool{}
		makeDirs(t, p, made, func() bool {
			for _, path := range must(filepath.Glob(filepath.Join(p.Dir, "snapshots", "*[0-9]")))(t) {
				snapshots[path] = true
			}
			return len(snapshots) < 2 // the second replaces the first
		})
	}))
}

func TestCrashAtEachStepOfRebuildingTheState(t *testing.T) {
	c := newCluster(t, 1, snapshotOften)
	m := c.namenodes[0]
	c.compact(m)
	m.stop()
	m.write(t, "state.db", nil)
	p := emptyProcess(t, m.name)
	if err := os.CopyFS(p.Dir, os.DirFS(m.dir)); err != nil {
		t.Fatal(err)
	}
	revive(t, p, crashStates(t, p, func(made *atomic.Int64) {
		made.Store(1) // the filler
		makeDirs(t, p, made, func() bool { return made.Load() < 2 })
	}))
}

// A laggingFollower is a stopped follower that only a snapshot can bring up to date.
type laggingFollower struct {
	*cluster
	late, ahead *member
}

func newLaggingFollower(t *testing.T) laggingFollower {
	c := startCluster(t, 3, snapshotOften)
	first, followers := c.roles()
	followers[0].stop()
	c.mkdir("/meanwhile")
	c.compact(first, followers[1])
	return laggingFollower{c, followers[0], first}
}

// awaitCatchUp waits for the follower at addr, unless ctx ends.
func (l laggingFollower) awaitCatchUp(ctx context.Context, t *testing.T, addr string) {
	conn := must(rpc.Dial(addr, credential))(t)
	defer conn.Close()
	goal := l.status(l.ahead).AppliedIndex
	eventually(t, "the follower to catch up", func() bool {
		status, _ := fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
		return status.GetAppliedIndex() >= goal || ctx.Err() != nil
	})
}

// revive starts the follower from a disk image, and checks that it catches up.
func (l laggingFollower) revive(t *testing.T, im image) {
	if err := errors.Join(os.RemoveAll(l.late.dir), im.writeTo(l.late.dir)); err != nil {
		t.Fatal(err)
	}
	l.start(l.late)
	l.mkdir("/filler")
	l.awaitCatchUp(l.ctx, t, l.late.addr)
	l.late.stop()
	m := must(fsm.Open(filepath.Join(l.late.dir, "state.db")))(t)
	err := m.View(func(v *fsm.View) error {
		return errOf(v.List(&fsmpb.Caller{User: superuser}, &fspb.ListRequest{Path: "/meanwhile"}))
	})
	if err := errors.Join(err, m.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestCrashAtEachStepOfInstallingASnapshot(t *testing.T) {
	t.Parallel()
	l := newLaggingFollower(t)
	p := emptyProcess(t, l.late.name)
	p.Namenodes = l.addrs()
	if err := os.CopyFS(p.Dir, os.DirFS(l.late.dir)); err != nil {
		t.Fatal(err)
	}
	for _, w := range crashStates(t, p, func(*atomic.Int64) { l.awaitCatchUp(l.ctx, t, p.addr) }) {
		l.revive(t, w.image)
	}
}

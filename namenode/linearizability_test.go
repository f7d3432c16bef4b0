package namenode

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/client"
	realdatanode "github.com/tusk/tusk/datanode"
	"github.com/tusk/tusk/internal/base/faulttest"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/raftnode"
	"github.com/tusk/tusk/proto/fspb"
)

func TestHistoryTrial(t *testing.T) {
	t.Parallel()
	tr := faulttest.New(t)
	a := newFaultCluster(t, tr.Dir)
	faults, calls := 0, 0
	for round := range tr.Rounds() {
		h := &history{t: t, root: fmt.Sprint("/", round), begun: time.Now()}
		stop := a.load(h, tr, round)
		for _, fault := range faulttest.Shuffled(tr.Rand(-round), a.kill, a.pause, a.cutOff, a.delay) {
			h.progress()
			fault(h, a.leader())
			faults++
		}
		h.progress()
		stop()
		h.readBack(a.client())
		h.check(tr.Dir)
		calls += len(h.ops)
		a.compareStates()
	}
	t.Logf("%d calls, through %d faults", calls, faults)
}

// A faultCluster is three namenode processes, joined by links that can fail, and one datanode.
type faultCluster struct {
	t         *testing.T
	namenodes []*faultNamenode
	addrs     []string
	paused    atomic.Bool // while it is set, the clients pause
}

type faultNamenode struct {
	*process
	front  *link   // at its advertised address, for clients
	links  []*link // between it and each other namenode, both ways
	direct *grpc.ClientConn
}

func newFaultCluster(t *testing.T, dir string) *faultCluster {
	a := &faultCluster{t: t}
	for i := range 3 {
		name := fmt.Sprint("namenode", i)
		f := &faultNamenode{process: newProcess(t, name, filepath.Join(dir, name))}
		f.front, f.direct = newLink(t, f.addr), must(rpc.Dial(f.addr, credential))(t)
		t.Cleanup(func() { _ = f.direct.Close() })
		f.Advertised, f.Bootstrap = f.front.Addr().String(), i == 0
		f.Snapshots = raftnode.SnapshotPolicy{Interval: 100 * time.Millisecond, Threshold: 16, Trailing: 4}
		a.namenodes, a.addrs = append(a.namenodes, f), append(a.addrs, f.Advertised)
	}
	for _, from := range a.namenodes {
		for _, to := range a.namenodes {
			if from != to {
				l := newLink(t, to.addr)
				from.Namenodes = append(from.Namenodes, l.Addr().String())
				from.links, to.links = append(from.links, l), append(to.links, l)
			}
		}
		from.start(t)
	}
	a.awaitAll()
	// A namenode that cannot find another at its advertised address tries its own list.
	for _, f := range a.namenodes {
		f.front.locked(func() { f.front.noRaft = true })
		f.front.hangUp()
	}
	a.startDatanode(dir)
	return a
}

func (a *faultCluster) startDatanode(dir string) {
	log := must(os.Create(filepath.Join(dir, "datanode.log")))(a.t)
	cfg := realdatanode.Config{
		Name: "datanode", Dirs: []string{filepath.Join(dir, "datanode")}, Listener: listen(a.t), HTTP: listen(a.t),
		Credential: credential, Log: slog.New(slog.NewTextHandler(log, nil)),
	}
	for _, f := range a.namenodes {
		cfg.Namenodes = append(cfg.Namenodes, f.addr)
	}
	done := make(chan error)
	go func() { done <- realdatanode.Run(a.t.Context(), cfg) }()
	a.t.Cleanup(func() {
		if err := errors.Join(<-done, log.Close()); err != nil {
			a.t.Error(err)
		}
	})
	awaitHealth(a.t, cfg.HTTP.Addr().String())
}

func ready(t *testing.T, http string) bool {
	h, err := httpserver.Probe(t.Context(), http)
	return err == nil && h.Waiting == ""
}

func awaitHealth(t *testing.T, http string) {
	eventually(t, http+" to be ready", func() bool { return ready(t, http) })
}

// awaitAll waits for every namenode, and pauses the clients if one is slow to catch up. The logs
// here are so short that, on a busy machine, each snapshot could be outdated by the time it is
// installed.
func (a *faultCluster) awaitAll() {
	defer a.paused.Store(false)
	start := time.Now()
	for _, f := range a.namenodes {
		eventually(a.t, f.Name+" to be ready", func() bool {
			a.paused.Store(time.Since(start) > 5*time.Second)
			return ready(a.t, f.http)
		})
	}
}

func (a *faultCluster) client() *client.Client {
	fs := must(client.New(client.Config{Namenodes: a.addrs, Credential: credential, User: superuser}))(a.t)
	a.t.Cleanup(func() { _ = fs.Close() })
	return fs
}

// load has clients add to a history until stop.
func (a *faultCluster) load(h *history, tr *faulttest.Trial, round int) (stop func()) {
	const clients = 4
	if err := a.client().Mkdir(a.t.Context(), h.root, 0o755); err != nil {
		a.t.Fatal(err)
	}
	running, cancel := context.WithCancel(a.t.Context())
	var actors sync.WaitGroup
	for actor := range clients {
		rng, fs, conn := tr.Rand(100*round+actor+1), a.client(), must(failover.Dial(a.addrs, credential))(a.t)
		actors.Go(func() {
			for a.nextTurn(running) {
				h.act(actor, rng, fs, fspb.NewNamespaceServiceClient(conn))
			}
			_, _ = fs.Close(), conn.Close()
		})
	}
	for i, f := range a.namenodes {
		rng := tr.Rand(100*round + clients + i + 1)
		actors.Go(func() {
			for a.nextTurn(running) {
				h.listRepeatedly(clients+i, rng, fspb.NewNamespaceServiceClient(f.direct))
			}
		})
	}
	stop = func() {
		cancel()
		actors.Wait()
	}
	a.t.Cleanup(stop)
	return stop
}

func (a *faultCluster) nextTurn(running context.Context) bool {
	for a.paused.Load() && running.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	return running.Err() == nil
}

func (h *history) progress() { h.awaitChanges(40) }

// awaitChanges waits for more changes to be made. It fails if progress stops, but not if it is
// slow.
func (h *history) awaitChanges(n int64) {
	from := h.changes.Load()
	for i := range n {
		eventually(h.t, "more changes", func() bool { return h.changes.Load() > from+i })
	}
}

func (f *faultNamenode) status(ctx context.Context) *fspb.StatusResponse {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	status, _ := fspb.NewClusterServiceClient(f.direct).Status(ctx, &fspb.StatusRequest{})
	return status
}

// leader waits until all are ready and one leads.
func (a *faultCluster) leader() *faultNamenode {
	a.awaitAll()
	i := -1
	eventually(a.t, "a leader", func() bool {
		i = slices.IndexFunc(a.namenodes, func(f *faultNamenode) bool { return f.status(a.t.Context()).GetLeader() })
		return i >= 0
	})
	return a.namenodes[i]
}

// kill keeps the victim down until only a snapshot can bring it up to date.
func (a *faultCluster) kill(h *history, victim *faultNamenode) {
	victim.kill()
	h.progress()
	for _, f := range a.namenodes {
		seen := map[string]bool{}
		eventually(a.t, f.Name+" to take snapshots", func() bool {
			for _, path := range must(filepath.Glob(filepath.Join(f.Dir, "snapshots", "*[0-9]")))(a.t) {
				seen[path] = true
			}
			return f == victim || len(seen) > 2
		})
	}
	victim.start(a.t)
}

// pause freezes the victim, and wakes it while it is cut off from its peers, so that it cannot
// learn that it has been deposed.
func (a *faultCluster) pause(h *history, victim *faultNamenode) {
	signal := func(s syscall.Signal) {
		if err := victim.cmd.Process.Signal(s); err != nil {
			a.t.Fatal(err)
		}
	}
	defer victim.isolate()()
	signal(syscall.SIGSTOP)
	h.progress()
	signal(syscall.SIGCONT)
	h.progress()
}

// cutOff partitions the victim from its peers, but not from its clients.
func (a *faultCluster) cutOff(h *history, victim *faultNamenode) {
	defer victim.isolate()()
	h.progress()
	h.progress()
}

func (f *faultNamenode) isolate() (heal func()) {
	var heals []func()
	for _, l := range f.links {
		heals = append(heals, l.cut())
	}
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}

// delay slows the victim's messages, and loses some, so that calls are made twice.
func (a *faultCluster) delay(h *history, victim *faultNamenode) {
	slow := func(by time.Duration) {
		for _, l := range append(victim.links, victim.front) {
			l.locked(func() { l.delay = by })
		}
	}
	slow(10 * time.Millisecond)
	defer slow(0)
	for range 10 {
		h.awaitChanges(4)
		victim.front.hangUp()
	}
}

// compareStates stops the namenodes at the same log entry, compares their states, and starts them
// again.
func (a *faultCluster) compareStates() {
	for applied := []uint64{}; len(applied) != 1; {
		eventually(a.t, "the namenodes to catch up", func() bool {
			at := a.leader().status(a.t.Context()).GetAppliedIndex()
			return !slices.ContainsFunc(a.namenodes, func(f *faultNamenode) bool { return f.status(a.t.Context()).GetAppliedIndex() != at })
		})
		for _, f := range a.namenodes {
			_ = f.input.Close()
		}
		var digests []string
		applied = nil
		for _, f := range a.namenodes {
			if err := f.stop(); err != nil {
				a.t.Fatalf("%s: %v", f.Name, err)
			}
			index, digest := digestOf(a.t, f.Dir)
			applied, digests = append(applied, index), append(digests, digest)
		}
		if applied = slices.Compact(applied); len(applied) == 1 && len(slices.Compact(digests)) != 1 {
			a.t.Fatalf("the states differ at entry %d", applied[0])
		}
		for _, f := range a.namenodes {
			f.start(a.t)
		}
	}
}

func digestOf(t *testing.T, dir string) (applied uint64, digest string) {
	m := must(fsm.Open(filepath.Join(dir, "state.db")))(t)
	hash := sha256.New()
	if err := errors.Join(m.Save(hash), m.Close()); err != nil {
		t.Fatal(err)
	}
	return m.Applied(), string(hash.Sum(nil))
}

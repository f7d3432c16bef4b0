package namenode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/faulttest"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// fail has the kernel skip a step that is about to be taken, and return errno.
func (s step) fail(errno unix.Errno) error {
	var regs unix.PtraceRegs
	if err := unix.PtraceGetRegs(s.thread, &regs); err != nil {
		return err
	}
	regs.Orig_rax, regs.Rax = ^uint64(0), -uint64(errno)
	return unix.PtraceSetRegs(s.thread, &regs)
}

var snapshotName = regexp.MustCompile(`\d+-\d+-\d+`)

// kind describes a step in words that are the same in every run.
func (s step) kind(dir string) string {
	return calls[s.number].name + " " + snapshotName.ReplaceAllString("."+strings.TrimPrefix(s.path, dir), "N")
}

// An ioFault is the failure of the nth step of one kind.
type ioFault struct {
	kind string
	nth  int
}

// A faultRun injects one ioFault into a namenode, and counts the namenode's steps by kind.
type faultRun struct {
	ioFault
	counts    map[string]int
	snapshots atomic.Int64 // how many snapshots the namenode has finished
}

// run runs p on a disk image until use returns. The context given to use ends if p stops by itself.
// run returns the images that a kill and a power cut would then have left.
func (m *faultRun) run(t *testing.T, p *process, from image, use func(context.Context)) []image {
	if err := from.writeTo(p.Dir); err != nil {
		t.Fatal(err)
	}
	var said bytes.Buffer
	cmd, d := p.command(t), newDisk(t, p.Dir)
	cmd.Stderr = &said
	running, ended := context.WithTimeout(rpc.WithUser(t.Context(), superuser), timeout)
	var tracer sync.WaitGroup
	tracer.Go(func() {
		defer ended()
		var failing bool
		var unsynced string // the file whose sync has failed
		status, err := trace(cmd, p.Dir, func(next step) {
			kind := next.kind(p.Dir)
			m.counts[kind]++
			if failing = m.ioFault == (ioFault{kind, m.counts[kind]}); failing {
				if err := next.fail(unix.EIO); err != nil {
					t.Error(err)
				}
			}
		}, func(last step) {
			switch {
			case last.syncs() && failing:
				unsynced = last.path
			case last.syncs():
				d.sync(last.fd)
			case last.number == unix.SYS_PWRITE64 && last.path == unsynced:
				t.Errorf("%s is written after its sync has failed", unsynced)
			case last.kind(p.Dir) == "rename ./snapshots/N.tmp" && !failing:
				m.snapshots.Add(1)
			}
		})
		if err := errors.Join(err, checkExit(status, said.String(), p.Dir)); err != nil {
			t.Errorf("%v:\n%s", err, &said)
		}
	})
	func() {
		defer tracer.Wait()
		defer p.input.Close()
		if use(running); errors.Is(running.Err(), context.DeadlineExceeded) {
			t.Error("it neither carried on nor stopped")
		}
	}()
	return d.crashes()[:2]
}

// alone starts a cluster's only namenode from a crashState, and keeps it working until it has
// replaced a snapshot.
func alone(from crashState) func(*testing.T, *faultRun) {
	return func(t *testing.T, m *faultRun) {
		p, made := emptyProcess(t, "nn0"), from.acknowledged
		p.Bootstrap, p.Snapshots = true, everyFewChanges
		conn := must(failover.Dial([]string{p.addr}, credential))(t)
		defer conn.Close()
		names := fspb.NewNamespaceServiceClient(conn)
		left := m.run(t, p, from.image, func(ctx context.Context) {
			for ctx.Err() == nil && m.snapshots.Load() < 2 {
				if _, err := names.Mkdir(ctx, &fspb.MkdirRequest{Path: fmt.Sprint("/", made), Parents: true}); err == nil {
					made++
				}
				if root, err := names.Stat(ctx, &fspb.StatRequest{Path: "/"}); err == nil && root.Status.Children < made {
					t.Errorf("it shows %d of %d acknowledged directories", root.Status.Children, made)
				}
			}
		})
		revive(t, p, []*crashState{{left[0], made}, {left[1], made}})
	}
}

// following has a follower install a snapshot.
func following(l laggingFollower) func(*testing.T, *faultRun) {
	from := newDisk(l.t, l.late.dir).crashes()[0]
	return func(t *testing.T, m *faultRun) {
		p := emptyProcess(t, l.late.name)
		p.Namenodes = l.addrs()
		left := m.run(t, p, from, func(ctx context.Context) { l.awaitCatchUp(ctx, t, p.addr) })
		p.closePorts() // or the leader would wait on them
		l.revive(t, left[1])
	}
}

// One system call that a namenode makes on its directory fails with an I/O error. The namenode must
// either carry on, or stop and say why. After a power cut it must have every change that it
// acknowledged.
//
// There are about 50 kinds of call, such as the sync of a snapshot's data. A short run fails a
// sample of the kinds, and each round of a long run fails every kind.
func TestBadDiskTrial(t *testing.T) {
	t.Parallel()
	const sample = 4
	tr := faulttest.New(t)
	c := startCluster(t, 1, snapshotOften)
	c.compact(c.namenodes[0])
	c.namenodes[0].stop()
	whole := newDisk(t, c.namenodes[0].dir).crashes()[0]
	stateless := maps.Clone(whole)
	delete(stateless, "state.db")
	settings := map[string]func(*testing.T, *faultRun){
		"first start": alone(crashState{}), "restart": alone(crashState{whole, 1}), "rebuilding": alone(crashState{stateless, 1}), "following": following(newLaggingFollower(t)),
	}

	rng := tr.Rand(0)
	for range tr.Rounds() {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			none := &faultRun{counts: map[string]int{}}
			settings[name](t, none)
			kinds := faulttest.Shuffled(rng, slices.Sorted(maps.Keys(none.counts))...)
			if !tr.Long() {
				kinds = kinds[:sample]
			}
			for _, kind := range kinds {
				m := &faultRun{ioFault: ioFault{kind, 1 + rng.IntN(min(none.counts[kind], 12))}, counts: map[string]int{}} // later ones repeat these
				t.Run(fmt.Sprintf("%s, %s, %d", name, m.kind, m.nth), func(t *testing.T) { settings[name](t, m) })
			}
		}
	}
}

// checkExit accepts a clean exit, or an error that names the I/O error and the file and does not
// advise discarding files that are valid.
func checkExit(status unix.WaitStatus, said, dir string) error {
	if status == 0 {
		return nil
	}
	said = logLine.ReplaceAllString(said, "")
	if status.ExitStatus() != 1 || !strings.Contains(said, filepath.Dir(dir)) || !strings.Contains(said, unix.EIO.Error()) ||
		strings.Contains(said, "move it away") || strings.Contains(said, "empty the directory") {
		return fmt.Errorf("it ended with status %#x", uint32(status))
	}
	return nil
}

var logLine = regexp.MustCompile(`(?m)^\d{4}/.*\n`)

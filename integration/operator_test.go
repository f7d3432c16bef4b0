package integration

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/base/faulttest"
)

// An operator makes mistakes with data directories, and then does what the runbook says.
type operator struct {
	*cluster
	rng     *rand.Rand
	writers *ledger
}

var mistakes = []struct {
	name string
	make func(*operator)
}{
	{"roll back every namenode", (*operator).rollBackEveryNamenode},
	{"roll back most namenodes", (*operator).rollBackMostNamenodes},
	{"roll back a namenode", func(o *operator) { o.rollBack("namenode") }},
	{"roll back a datanode", func(o *operator) { o.rollBack("datanode") }},
	{"clone a namenode", func(o *operator) { o.clone("namenode", "was started on the directory of") }},
	{"clone a datanode", func(o *operator) { o.clone("datanode", "has the identity of") }},
	{"swap namenodes", (*operator).swapNamenodes},
	{"swap datanodes", func(o *operator) { o.swap("datanode") }},
	{"swap tasktrackers", func(o *operator) { o.swap("tasktracker") }},
	{"empty a namenode", func(o *operator) { o.empty("namenode") }},
	{"empty a datanode", func(o *operator) { o.empty("datanode") }},
	{"empty a tasktracker", func(o *operator) { o.empty("tasktracker") }},
	{"empty a jobtracker", func(o *operator) { o.empty("jobtracker") }},
	{"restore a backup", (*operator).restore},
}

// After each mistake and its remedy, every acknowledged file that a surviving namenode directory knew is whole.
func TestOperatorTrial(t *testing.T) {
	t.Parallel()
	const shortRound, keptDirs = 4, 5
	tr := faulttest.New(t)
	c := newHomeIn(t, tr.Dir)
	const flags = "--namenodes 3 --workers 4 --block-size 64KiB --dead-after 5s"
	c.ok("tusk up " + flags + " --port-base " + strconv.Itoa(nextPortBase(t)))
	o := &operator{cluster: c, rng: tr.Rand(0)}

	var kept []*ledger
	made, files := 0, 0
	for range tr.Rounds() {
		round := faulttest.Shuffled(o.rng, slices.Clone(mistakes)...)
		if !tr.Long() {
			round = round[:shortRound]
		}
		for _, mistake := range round {
			t.Log(mistake.name)
			made++
			o.writers = c.startLedger(fmt.Sprint("/", made), o.rng.Uint64())
			o.writers.progress()
			mistake.make(o)
			o.writers.progress()
			files += o.writers.finish()

			c.awaitHealthy()
			kept = append(kept, o.writers)
			for _, l := range kept {
				o.verify(l)
			}
			if len(kept) > keptDirs {
				c.ok("hdfs rm -r -skipTrash " + kept[0].dir)
				kept = kept[1:]
			}
		}
	}
	c.ok("hdfs fsck --verify")
	t.Logf("%d mistakes, through %d files", made, files)
}

func (o *operator) verify(l *ledger) {
	ctx, cancel := context.WithTimeout(o.t.Context(), ledgerTimeout)
	defer cancel()
	for _, f := range l.acknowledged {
		if got, err := l.files.ReadFile(ctx, f.path); err != nil || !bytes.Equal(got, f.data()) {
			o.t.Fatalf("%s has %d bytes that are not the %d written: %v", f.path, len(got), f.size, err)
		}
	}
}

// stop kills n daemons of a role, chosen at random.
func (o *operator) stop(role string, n int) []rig.Node {
	victims := faulttest.Shuffled(o.rng, o.nodes(role)...)[:n]
	o.kill(victims...)
	return victims
}

func oldCopy(n rig.Node) string { return n.Dir + ".old" }

// copyAside copies the directories of stopped daemons, and lets the cluster move on.
func (o *operator) copyAside(nodes ...rig.Node) {
	for _, n := range nodes {
		copyDir(o.t, n.Dir, oldCopy(n))
	}
	o.ok("tusk up")
	o.writers.progress()
}

// exchange swaps the directories of stopped daemons with their copies.
func (o *operator) exchange(nodes ...rig.Node) {
	for _, n := range nodes {
		swapDirs(o.t, n.Dir, oldCopy(n))
	}
}

func (o *operator) recover() {
	o.ok("tusk down")
	o.ok("tusk recover --yes")
}

// rollBack gives one daemon an old copy of its directory. That needs no remedy, because the other
// daemons of the role bring it up to date.
func (o *operator) rollBack(role string) {
	n := o.stop(role, 1)[0]
	o.copyAside(n)
	o.kill(o.node(role, n.Name))
	o.exchange(n)
	o.ok("tusk up")
}

// stopNamenodes kills every namenode, and waits until each datanode has noticed. A datanode notices only at its next
// heartbeat. Until then it counts as ready, so "tusk up" would not wait for it to reach the new leader.
func (o *operator) stopNamenodes() []rig.Node {
	all := o.stop("namenode", 3)
	o.await(func() error {
		for _, n := range o.nodes("datanode") {
			if n.Up && n.Waiting == "" {
				return fmt.Errorf("%s still has a leading namenode", n.Name)
			}
		}
		return nil
	})
	return all
}

func (o *operator) rollBackEveryNamenode() {
	copied := time.Now()
	all := o.stopNamenodes()
	o.copyAside(all...)
	// The datanodes either keep running, or must remember the later history across a restart.
	if o.rng.IntN(2) == 0 {
		o.stopNamenodes()
	} else {
		o.kill(o.nodes("")...)
	}
	o.exchange(all...)
	forked := time.Now()
	o.upIsRefused("has been rolled back")
	if o.rng.IntN(2) == 0 {
		o.ok("tusk down")
		o.exchange(all...)
		o.writers.forgetSince(forked)
	} else {
		o.recover()
		o.writers.forgetSince(copied)
	}
	o.ok("tusk up")
}

// The namenode that was not rolled back usually wins the election. If it starts too late for that, the others fork.
func (o *operator) rollBackMostNamenodes() {
	o.copyAside(o.stop("namenode", 3)...)
	survivor := o.leader("namenode")
	lost := time.Now()
	old := slices.DeleteFunc(o.stop("namenode", 3), func(n rig.Node) bool { return n.Name == survivor.Name })
	o.exchange(old...)
	if result := o.run("tusk up"); result.Status != 0 {
		if o.t.Log(result.Stderr); !strings.Contains(result.Stderr, "rolled back") {
			o.t.Fatal(result.Err())
		}
		o.ok("tusk down")
		for _, n := range old {
			check(o.t, os.RemoveAll(n.Dir))
		}
		o.recover()
		o.ok("tusk up")
	}
	o.writers.forgetSince(lost)
}

func (o *operator) clone(role, refusal string) {
	pair := o.stop(role, 2)
	original, clone := pair[0], pair[1]
	copyDir(o.t, original.Dir, clone.Dir)
	o.upIsRefused(refusal, role+" "+clone.Name, original.Name)
	check(o.t, os.RemoveAll(clone.Dir))
	o.ok("tusk up")
}

func (o *operator) swapNamenodes() {
	pair := o.stop("namenode", 2)
	swapDirs(o.t, pair[0].Dir, pair[1].Dir)
	o.upIsRefused("put its own directory back")
	o.ok("tusk down") // the second of the two may still be starting
	swapDirs(o.t, pair[0].Dir, pair[1].Dir)
	o.ok("tusk up")
}

// swap exchanges the directories of two workers. That needs no remedy, because a worker's identity
// is stored in its directory.
func (o *operator) swap(role string) {
	pair := o.stop(role, 2)
	swapDirs(o.t, pair[0].Dir, pair[1].Dir)
	o.ok("tusk up")
}

func (o *operator) empty(role string) {
	check(o.t, os.RemoveAll(o.stop(role, 1)[0].Dir))
	o.ok("tusk up")
}

func (o *operator) restore() {
	backup, taken := filepath.Join(o.Work, "backup"), time.Now()
	o.ok("tusk backup " + backup)
	o.writers.progress()
	o.ok("tusk down")
	o.ok("tusk restore --yes " + backup)
	o.writers.forgetSince(taken)
	o.ok("tusk up")
}

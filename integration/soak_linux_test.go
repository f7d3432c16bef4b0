package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/base/faulttest"
)

// One daemon at a time is killed, paused or restarted, and no user may notice.
func TestSoakTrial(t *testing.T) {
	t.Parallel()
	tr := faulttest.New(t)
	c := newHomeIn(t, tr.Dir)
	c.ok("tusk up --namenodes 3 --jobtrackers 2 --workers 4 --block-size 64KiB --dead-after 5s --port-base " + strconv.Itoa(nextPortBase(t)))
	idle := c.resourceUseByRole()
	users := c.startUsers(tr)

	rng, faults := tr.Rand(0), 0
	for range tr.Rounds() {
		for _, role := range faulttest.Shuffled(rng, "namenode", "datanode", "jobtracker", "tasktracker") {
			users.progress()
			c.disturb(rng, role, users.progress)
			faults++
		}
	}
	users.finish()
	t.Logf("%d faults, through %s", faults, users)

	c.awaitHealthy()
	c.ok("hdfs fsck --verify")
	c.awaitTidy("/in", "/kept", "/lines", "/log", "/out", "/sorted")
	c.ok("hdfs rm -r /in /kept /lines /log /out /sorted")
	c.purgeDeleted()
	c.awaitReplicas(0)
	c.await(func() error { return c.leaks(idle) })
}

// disturb takes one daemon of a role away, either for an instant or until the users
// have got on without it.
func (c *cluster) disturb(rng *rand.Rand, role string, progress func()) {
	victim := faulttest.Pick(rng, c.nodes(role)...)
	if masters := role == "namenode" || role == "jobtracker"; masters && rng.IntN(4) > 0 {
		victim = c.leader(role)
	}
	signal, lasting := faulttest.Pick(rng, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGSTOP, syscall.SIGTERM), rng.IntN(3) > 0
	c.t.Logf("%s %s: %v; lasting: %v", role, victim.Name, signal, lasting)
	check(c.t, victim.Signal(signal))
	if signal == syscall.SIGSTOP {
		defer func() { check(c.t, victim.Signal(syscall.SIGCONT)) }()
	} else {
		c.awaitGone(victim.PID)
		defer c.ok("tusk up")
	}
	if lasting {
		progress()
	}
}

// A resourceUse counts the goroutines and open files of a daemon.
type resourceUse struct{ goroutines, files int }

func (c *cluster) resourceUseOf(n rig.Node) resourceUse {
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.PID))
	check(c.t, err)
	return resourceUse{int(c.scrape(n)["tusk_goroutines"]), len(files)}
}

// resourceUseByRole returns, for each role, the highest resource use among its daemons.
func (c *cluster) resourceUseByRole() map[string]resourceUse {
	most := map[string]resourceUse{}
	for _, n := range c.nodes("") {
		b, so := c.resourceUseOf(n), most[n.Role]
		most[n.Role] = resourceUse{max(b.goroutines, so.goroutines), max(b.files, so.files)}
	}
	return most
}

// leaks returns an error if a daemon holds many more goroutines or files than when it was idle, or
// if a task is still running. The margin allows for a connection to each other daemon.
func (c *cluster) leaks(idle map[string]resourceUse) error {
	nodes := c.nodes("")
	for role, b := range c.resourceUseByRole() {
		if was := idle[role]; b.goroutines > was.goroutines+4*len(nodes) || b.files > was.files+2*len(nodes) {
			return fmt.Errorf("a %s holds %+v, and held %+v when it was new", role, b, was)
		}
	}
	directories, err := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range directories {
		dir, _ := os.Readlink(link) // most are not ours to read
		daemon := slices.ContainsFunc(nodes, func(n rig.Node) bool { return link == fmt.Sprintf("/proc/%d/cwd", n.PID) })
		if strings.HasPrefix(dir, c.Home) && !daemon {
			return fmt.Errorf("%s is still %s", link, dir)
		}
	}
	return err
}

package namenode

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/httpserver"
)

// snapshot returns the path of a member's latest snapshot, relative to the member's directory.
func (m *member) snapshot(t *testing.T) string {
	all := must(fs.Glob(os.DirFS(m.dir), "snapshots/*[0-9]"))(t)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

// startOrRefuse starts a member, and returns nil once it is ready, or else why it stopped.
func (c *cluster) startOrRefuse(m *member) (failure error) {
	c.start(m)
	eventually(c.t, m.name+" to be ready, or to stop", func() bool {
		select {
		case failure = <-m.exited:
			return true
		default:
			h, err := httpserver.Probe(c.ctx, m.http)
			return err == nil && h.Waiting == ""
		}
	})
	return failure
}

// Each kind of file of one namenode in three is corrupted, and then deleted. The namenode must
// repair the file or say what to do, and either way must end up with the same state as the others.
func TestLosingAnyFileOfOneNamenodeCostsNothing(t *testing.T) {
	c := newCluster(t, 3, snapshotOften)
	_, followers := c.roles()
	victim := followers[0]
	harms := map[string]func([]byte) []byte{
		"damaged": func(data []byte) []byte { return bytes.Repeat([]byte{0xa5}, len(data)) },
		"deleted": func([]byte) []byte { return nil },
	}
	for _, file := range []string{"raft.db", "state.db", "namenode.json", "SNAPSHOT/state.bin", "SNAPSHOT/meta.json"} {
		for how, harm := range harms {
			c.mkdir(fmt.Sprint("/", how, "/", file))
			c.compact(victim)
			victim.stop()
			name := strings.Replace(file, "SNAPSHOT", victim.snapshot(t), 1)
			victim.write(t, name, harm(victim.read(t, name)))

			failure := c.startOrRefuse(victim)
			switch said := fmt.Sprint(failure); {
			case failure == nil:
				continue
			case !errors.Is(failure, errcode.Corrupt) || !strings.Contains(said, victim.dir):
				t.Fatalf("with %s %s: %v", file, how, failure)
			case strings.Contains(said, "move it away"):
				victim.write(t, name, nil)
			case strings.Contains(said, "empty the directory"):
				victim.write(t, ".", nil)
			}
			if err := c.startOrRefuse(victim); err != nil {
				t.Fatalf("with %s %s it said %q, and that did not help: %v", file, how, failure, err)
			}
		}
	}

	eventually(t, "two namenodes to stop at one entry", func() bool {
		c.awaitReady(followers...)
		for _, m := range followers {
			m.stop()
			defer c.start(m)
		}
		ourIndex, ours := digestOf(t, victim.dir)
		theirIndex, theirs := digestOf(t, followers[1].dir)
		if ourIndex == theirIndex && ours != theirs {
			t.Errorf("the states differ at entry %d", ourIndex)
		}
		return ourIndex == theirIndex
	})
}

func TestASnapshotThatIsDeletedWhileItRunsIsReplaced(t *testing.T) {
	c := newCluster(t, 1, snapshotOften)
	m := c.namenodes[0]
	c.compact(m)
	m.stop()
	c.tune = nil // so that the namenode takes no more snapshots by itself
	c.start(m)
	c.awaitReady(m)
	m.write(t, m.snapshot(t), nil)
	joiner := newMember(t, "joiner") // it can catch up only from a snapshot
	c.start(joiner)
	c.awaitReady(joiner)
}

package namenode

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// recover runs disaster recovery, and returns the warning that it approved.
func (c *cluster) recover(dirs ...string) (dir, warning string, err error) {
	dir, err = Rescue(c.ctx, RescueConfig{Dirs: dirs, Credential: credential, Approve: func(text string) error {
		warning = text
		return nil
	}})
	return dir, warning, err
}

func (m *member) files(t *testing.T) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(m.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(m.read(t, name))
		}
		return err
	})
	return must(files, err)(t)
}

func TestRecoveryKeepsTheMostRecentDirectoryAndDeletesNothing(t *testing.T) {
	c := newCluster(t, 3, snapshotOften)
	leader, followers := c.roles()
	stale, fresh := followers[0], followers[1]
	stale.stop()
	c.compact(fresh)
	c.mkdir("/acknowledged")
	fresh.stop()
	_, _, err := c.recover(stale.dir, fresh.dir)
	wantKind(t, err, errcode.Exists) // the leader still runs
	leader.stop()

	before, declined := fresh.files(t), errors.New("declined")
	_, err = Rescue(c.ctx, RescueConfig{Dirs: []string{stale.dir, fresh.dir}, Credential: credential, Approve: func(string) error { return declined }})
	if !errors.Is(err, declined) || !maps.Equal(fresh.files(t), before) {
		t.Fatalf("a rescue that was declined changed the directory, or failed with %v", err)
	}
	dir, warning, err := c.recover(stale.dir, fresh.dir)
	if dir != fresh.dir || !strings.Contains(warning, "their changes are lost") {
		t.Fatalf("it chose %s (%v), and said: %s", dir, err, warning)
	}
	aside := must(fs.Glob(os.DirFS(fresh.dir), "before-*"))(t)[0]
	if !maps.Equal((&member{dir: fresh.dir + "/" + aside}).files(t), before) {
		t.Error("what was set aside is not what the directory held")
	}

	for _, m := range c.namenodes {
		c.start(m)
	}
	c.wantExit(leader, errcode.Fenced)
	c.awaitReady(fresh, stale)
	c.stat("/acknowledged")
	c.mkdir("/after")
	if members := c.status(fresh).Namenodes; len(members) != 2 {
		t.Errorf("the members are %v", members)
	}
}

func TestAnOnlyNamenodeIsRecoveredFromItsValidFiles(t *testing.T) {
	rot := func(name string) func(*testing.T, *member) {
		return func(t *testing.T, m *member) {
			m.write(t, name, bytes.ReplaceAll(m.read(t, name), []byte("kept"), []byte("kelp")))
		}
	}
	for damaged, spoil := range map[string]func(*testing.T, *member){
		"raft.db: stat": func(t *testing.T, m *member) { m.write(t, "raft.db", nil) },
		"raft.db: entr": rot("raft.db"),
		"state.db":      rot("state.db"),
	} {
		t.Run(damaged, func(t *testing.T) {
			c := newCluster(t, 1, nil)
			m := c.namenodes[0]
			c.mkdir("/kept")
			m.stop()
			spoil(t, m)
			if _, warning, err := c.recover(m.dir); err != nil || !strings.Contains(warning, damaged) {
				t.Fatalf("%v: %s", err, warning)
			}
			c.start(m)
			c.stat("/kept")
		})
	}
}

func TestARescueTakesNothingFromADamagedSnapshot(t *testing.T) {
	c := newCluster(t, 1, snapshotOften)
	m := c.namenodes[0]
	c.mkdir("/kept")
	c.compact(m)
	m.stop()
	m.write(t, "state.db", nil)
	for _, name := range must(fs.Glob(os.DirFS(m.dir), "snapshots/*/state.bin"))(t) {
		m.write(t, name, bytes.ReplaceAll(m.read(t, name), []byte("kept"), []byte("kelp")))
	}
	_, _, err := c.recover(m.dir)
	wantKind(t, err, errcode.NotFound)
}

func TestARescueRefusesANewerOrAnEmptyDirectory(t *testing.T) {
	c := newCluster(t, 1, nil)
	m := c.namenodes[0]
	m.stop()
	m.write(t, "namenode.json", []byte(`{"format": 99}`))
	before := m.files(t)
	_, _, err := c.recover(m.dir)
	if wantKind(t, err, errcode.Unsupported); !maps.Equal(m.files(t), before) {
		t.Error("the directory was changed")
	}
	_, _, err = c.recover(t.TempDir())
	wantKind(t, err, errcode.NotFound)
}

// The old namenode leads, since it never heard of the recovery.
func TestANamenodeStopsWhenADatanodeReportsALaterRestore(t *testing.T) {
	c := newCluster(t, 1, nil)
	m := c.namenodes[0]
	beats := must(fspb.NewClusterServiceClient(c.direct(m)).Heartbeat(c.ctx))(t)
	_ = beats.Send(&fspb.HeartbeatRequest{ClusterId: c.status(m).ClusterId, StorageId: "dn", Era: 1}) // Recv has any reason
	wantKind(t, errOf(beats.Recv()), errcode.Unavailable)
	c.wantExit(m, errcode.Fenced)
}

package namenode

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func (m *member) read(t *testing.T, name string) []byte {
	return must(os.ReadFile(filepath.Join(m.dir, name)))(t)
}

// write replaces a file in the member's directory, or removes it if data is nil.
func (m *member) write(t *testing.T, name string, data []byte) {
	path := filepath.Join(m.dir, name)
	err := os.RemoveAll(path)
	if err == nil && data != nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestStateBehindItsSnapshotIsRestored(t *testing.T) {
	c := newCluster(t, 1, snapshotOften)
	m := c.namenodes[0]
	m.stop()
	old := m.read(t, "state.db")
	c.start(m)
	c.mkdir("/only/in/the/snapshot")
	c.compact(m)
	c.mkdir("/last")
	for _, state := range [][]byte{old, nil} {
		m.stop()
		m.write(t, "state.db", state)
		c.start(m)
		c.stat("/only/in/the/snapshot")
		c.stat("/last")
	}
}

func TestDamagedValueStopsTheNamenode(t *testing.T) {
	c := newCluster(t, 1, nil)
	m := c.namenodes[0]
	c.mkdir("/d")
	must(c.SetAttributes(c.ctx, &fspb.SetAttributesRequest{Path: "/d", Owner: new("rightful")}))(t)
	m.stop()
	m.write(t, "state.db", bytes.ReplaceAll(m.read(t, "state.db"), []byte("rightful"), []byte("wrongful")))
	c.start(m)
	c.wantExit(m, errcode.Corrupt) // though nobody asks for /d

	m.write(t, "state.db", nil) // as the error advises
	c.start(m)
	if got := c.stat("/d").Owner; got != "rightful" {
		t.Errorf("the owner is %s", got)
	}
}

func TestDamagedSnapshotIsReplaced(t *testing.T) {
	c := newCluster(t, 1, nil)
	m := c.namenodes[0]
	m.stop()
	c.start(m, snapshotOften)
	c.mkdir("/rightful")
	c.compact(m)
	m.stop()
	all := must(fs.Glob(os.DirFS(m.dir), "snapshots/*[0-9]/state.bin"))(t)
	m.write(t, all[0], bytes.ReplaceAll(m.read(t, all[0]), []byte("rightful"), []byte("wrongful")))
	c.start(m)
	eventually(t, "the damaged snapshot to go", func() bool { return errOf(os.Stat(filepath.Join(m.dir, all[0]))) != nil })
	m.stop()
	m.write(t, "state.db", nil)
	c.start(m)
	c.stat("/rightful")
}

func TestInconsistentDirectoryIsRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(*cluster, *member)
		want  errcode.Kind
	}{
		"no log":      {func(c *cluster, m *member) { m.write(c.t, "raft.db", nil) }, errcode.Corrupt},
		"no identity": {func(c *cluster, m *member) { m.write(c.t, "namenode.json", nil) }, errcode.Corrupt},
		"damaged log entry": {func(c *cluster, m *member) {
			m.write(c.t, "raft.db", bytes.ReplaceAll(m.read(c.t, "raft.db"), []byte(superuser), bytes.ToUpper([]byte(superuser))))
		}, errcode.Corrupt},
		"damaged identity": {func(c *cluster, m *member) {
			m.write(c.t, "namenode.json", bytes.Replace(m.read(c.t, "namenode.json"), []byte(`"raft_id":"`), []byte(`"raft_id":"X`), 1))
		}, errcode.Corrupt},
		"empty log":   {func(c *cluster, m *member) { m.write(c.t, "raft.db", []byte{}) }, errcode.Corrupt},
		"empty state": {func(c *cluster, m *member) { m.write(c.t, "state.db", []byte{}) }, errcode.Corrupt},
		"older log": {func(c *cluster, m *member) {
			old := m.read(c.t, "raft.db")
			c.start(m)
			c.mkdir("/d")
			m.stop()
			m.write(c.t, "raft.db", old)
		}, errcode.Corrupt},
		"no snapshot": {func(c *cluster, m *member) {
			c.start(m, snapshotOften)
			c.compact(m)
			m.stop()
			m.write(c.t, "snapshots", nil)
		}, errcode.Corrupt},
		"another cluster's state": {func(c *cluster, m *member) {
			other := startCluster(c.t, 1, nil).namenodes[0]
			other.stop()
			m.write(c.t, "state.db", other.read(c.t, "state.db"))
		}, errcode.WrongCluster},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1, nil)
			m := c.namenodes[0]
			m.stop()
			tc.spoil(c, m)
			c.start(m, func(cfg *Config) { cfg.Bootstrap = true })
			c.wantExit(m, tc.want)
		})
	}
}

func TestNewerDirectoryIsRefusedUntouched(t *testing.T) {
	c := newCluster(t, 1, nil)
	m := c.namenodes[0]
	m.stop()
	m.write(t, "namenode.json", []byte(`{"format": 99, "raft_id": {"of": "another shape"}}`))
	contents := func() map[string]string {
		files := map[string]string{}
		for _, name := range must(fs.Glob(os.DirFS(m.dir), "*.*"))(t) {
			files[name] = string(m.read(t, name))
		}
		return files
	}
	before := contents()
	c.start(m)
	c.wantExit(m, errcode.Unsupported)
	if !maps.Equal(contents(), before) {
		t.Error("the directory was changed")
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	c := newCluster(t, 1, nil)
	for name, tc := range map[string]struct {
		tune func(*Config)
		want errcode.Kind
	}{
		"credential":       {func(cfg *Config) { cfg.Credential = "" }, errcode.Invalid},
		"block size":       {func(cfg *Config) { cfg.BlockSize = 1000 }, errcode.Invalid},
		"replication":      {func(cfg *Config) { cfg.Replication = 513 }, errcode.Limit},
		"dead after":       {func(cfg *Config) { cfg.DeadAfter = -time.Second }, errcode.Invalid},
		"lease limit":      {func(cfg *Config) { cfg.LeaseLimit = time.Millisecond }, errcode.Invalid},
		"directory in use": {func(cfg *Config) { cfg.Dir = c.namenodes[0].dir }, ""},
	} {
		m := newMember(t, name)
		c.start(m, tc.tune)
		if err := <-m.exited; err == nil || tc.want != "" && errcode.KindOf(err) != tc.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

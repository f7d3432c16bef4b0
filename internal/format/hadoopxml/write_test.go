package hadoopxml

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriteReplacesOnlyItsOwnFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "conf")
	t.Setenv("HADOOP_CONF_DIR", dir)
	wantKey := func(key, want string) {
		t.Helper()
		if conf, err := Load(); err != nil || conf.Get(key) != want {
			t.Errorf("%s is %q (%v), want %q", key, conf.Get(key), err, want)
		}
	}
	one := Cluster{Namenodes: []Namenode{{"a:1", "a:2"}}, BlockSize: 1024, Replication: 2}
	two := Cluster{Namenodes: []Namenode{{"a:1", "a:2"}, {"b:1", "b:2"}}}
	if err := one.Write(dir); err != nil {
		t.Fatal(err)
	}
	wantKey("fs.defaultFS", "hdfs://a:1")
	wantKey("dfs.blocksize", "1024")
	if err := two.Write(dir); err != nil {
		t.Fatal(err)
	}
	wantKey("fs.defaultFS", "hdfs://tusk")
	wantKey("dfs.namenode.rpc-address.tusk.nn2", "b:1")
	wantKey("ipc.client.rpc-timeout.ms", "30000")

	if err := os.WriteFile(filepath.Join(dir, "hdfs-site.xml"), []byte("<configuration/>"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := one.Write(dir); err == nil || !strings.Contains(err.Error(), "hdfs-site.xml exists") {
		t.Errorf("over a user's file: %v", err)
	}
	wantKey("fs.defaultFS", "hdfs://tusk")
	wantKey("dfs.blocksize", "")
}

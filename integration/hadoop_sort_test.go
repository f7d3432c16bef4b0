//go:build peers

package integration

import (
	"path/filepath"
	"testing"
)

// The Java program SortCheck compares Tusk's map output collector and merge with Hadoop's, on random records.
func TestHadoopSortsMapOutputAsWeDo(t *testing.T) {
	t.Parallel()
	const seed = "1"
	t.Log("seed", seed)
	const adapter = "../cmd/internal/javajob/adapter/src/tusk/mapreduce/"
	sources, err := filepath.Glob(adapter + "sort/*.java")
	check(t, err)
	sources = append(sources, adapter+"TaskDefaults.java", "peers/jobs/SortCheck.java")
	jar := filepath.Join(t.TempDir(), "SortCheck.jar")
	peers(t, ".", append([]string{"hadoop-javac", jar}, sources...)...)
	cmd := peersCommand(t, t.TempDir(), "hadoop-jar", jar, "SortCheck", t.TempDir(), seed)
	cmd.Env = append(cmd.Env, "PEERS_JAVA_OPTS=-XX:TieredStopAtLevel=1") // optimizing costs this run more than it saves
	if out := succeed(t, cmd); string(out) != "ok\n" {
		t.Errorf("SortCheck printed %q, want ok", out)
	}
}

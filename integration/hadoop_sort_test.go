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
	sources, err := filepath.Glob("../cmd/internal/javajob/adapter/src/tusk/mapreduce/sort/*.java")
	check(t, err)
	jar := filepath.Join(t.TempDir(), "SortCheck.jar")
	peers(t, ".", append([]string{"hadoop-javac", jar, "peers/jobs/SortCheck.java"}, sources...)...)
	out := succeed(t, peersCommand(t, t.TempDir(), "hadoop-jar", jar, "SortCheck", t.TempDir(), seed))
	if string(out) != "ok\n" {
		t.Errorf("SortCheck printed %q, want ok", out)
	}
}

package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAnInstallationsJarsAreFoundInEachLayout(t *testing.T) {
	const share = "share/hadoop/"
	for files, want := range map[string]string{
		share + "common/hadoop-common.jar " + share + "common/hadoop-common-tests.jar " + share + "common/lib/a.jar " +
			share + "hdfs/lib/a.jar " + share + "client/hadoop-client-api.jar": "a.jar hadoop-common.jar",
		share + "client/hadoop-client-api.jar": "hadoop-client-api.jar",
		"hadoop-common.jar b.jar README":       "b.jar hadoop-common.jar",
		"other.jar":                            "",
	} {
		home, tree := filepath.Join(t.TempDir(), "my [hadoop]"), fstest.MapFS{}
		for name := range strings.FieldsSeq(files) {
			tree[name] = &fstest.MapFile{}
		}
		if err := os.CopyFS(home, tree); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, jar := range installedJars(home) {
			got = append(got, filepath.Base(jar))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q", files, got)
		}
	}
}

func TestOptionsAreSplitAsByAShell(t *testing.T) {
	if got := SplitOptions(` -Xmx1g  -Da="b c" '-Dd=e f'`); !slices.Equal(got, []string{"-Xmx1g", "-Da=b c", "-Dd=e f"}) {
		t.Errorf("got %q", got)
	}
}

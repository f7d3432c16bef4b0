package driver

import (
	"archive/zip"
	"bytes"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tusk/tusk/internal/mapred/distcache"
)

func TestTheBudgetAndTheHeapFollowFromEachOther(t *testing.T) {
	for given, want := range map[[2]int64][2]int64{
		{-1, -1}: {1024, 768}, {4096, -1}: {4096, 3276}, {300, -1}: {300, 150},
		{-1, 200}: {1024, 200}, {-1, 900}: {1156, 900}, {-1, 4000}: {5000, 4000}, {512, 2048}: {512, 2048},
	} {
		if budget, heap := memory(given[0], given[1]); [2]int64{budget, heap} != want {
			t.Errorf("%v: got %d and %d, want %v", given, budget, heap, want)
		}
	}
}

func TestADirectoryOfClassesShipsNoPrivateFiles(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"Main.class": {}, "input.txt": {}, ".ssh/Key.class": {}, "target/a/B.class": {}, "target/words.txt": {},
		"target/conf/tusk.token": {},
	}); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	current, _ := os.Getwd()
	for entry, want := range map[string][]string{
		current: {"Main.class", "target/a/B.class"}, current + "/target": {"a/B.class", "words.txt"},
	} {
		list := distcache.List{Data: map[string][]byte{}}
		if err := addClasses(&list, entry, "x.jar"); err != nil {
			t.Fatal(err)
		}
		jar, err := zip.NewReader(bytes.NewReader(list.Data["x.jar"]), int64(len(list.Data["x.jar"])))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range jar.File {
			got = append(got, f.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s ships %q, want %q", entry, got, want)
		}
	}
}

package localcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestRotationLosesNoLineAndKeepsTwoFiles(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "daemon.log")
	stderr, err := openLog(path)
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()

	const limit, count = 100, 200
	tail := logTail{path: path}
	var followed []logLine
	for i := range count {
		fmt.Fprintln(stderr, "line", i)
		if err := rotate(path, limit, stderr); err != nil {
			t.Fatal(err)
		}
		if i%7 == 3 {
			if followed, err = tail.appendNewLines(followed); err != nil {
				t.Fatal(err)
			}
		}
	}
	if len(followed) != count {
		t.Errorf("a follower saw %d of %d lines", len(followed), count)
	}
	for i, line := range followed {
		if want := fmt.Sprintln("line", i); line.text != want {
			t.Fatalf("got %q, want %q", line.text, want)
		}
	}
	files, _ := os.ReadDir(dir)
	if len(files) != 2 {
		t.Errorf("the directory holds %v", files)
	}
	for _, file := range files {
		if info, _ := file.Info(); info.Size() > 2*limit {
			t.Errorf("%s has %d bytes", file.Name(), info.Size())
		}
	}
}

package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALogKeepsItsEndWithinBounds(t *testing.T) {
	log := &taskLog{path: filepath.Join(t.TempDir(), "log")}
	line := strings.Repeat("x", 999) + "\n"
	for range 5 * logSize / len(line) {
		fmt.Fprint(log, line)
	}
	fmt.Fprint(log, "\x1b[2Jlast\twords\xFF\r\n")
	log.close()

	if want := strings.Repeat(line, 4) + "\uFFFD[2Jlast\twords\uFFFD"; log.tail() != want {
		t.Errorf("the tail is %q", log.tail())
	}
	older, _ := os.ReadFile(log.path + ".1")
	newer, _ := os.ReadFile(log.path)
	if size := len(older) + len(newer); size < logSize || size > 2*(logSize+len(line)) || !strings.Contains(string(newer), "words") {
		t.Errorf("the files hold %d and %d bytes", len(older), len(newer))
	}
}

func TestALogWithoutADiskStillHasATail(t *testing.T) {
	log := &taskLog{path: filepath.Join(t.TempDir(), "gone", "log")}
	defer log.close()
	if _, err := fmt.Fprintln(log, "last words"); err != nil || log.tail() != "last words" {
		t.Errorf("the tail is %q, %v", log.tail(), err)
	}
}

package mr_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/client/mr/mrtest"
)

// countHere counts the words in an input that is relative to the current directory.
func countHere(t *testing.T, input string) (string, error) {
	opts := mr.Options{Inputs: []string{input}, Output: filepath.Join(t.TempDir(), "out")}
	if _, err := count.RunLocal(t.Context(), opts); err != nil {
		return "", err
	}
	return mrtest.Read(t, opts.Output).Text(), nil
}

func TestTheCurrentDirectoryIsNoPattern(t *testing.T) {
	const directory = "notes, {old} [1]"
	t.Chdir(filepath.Join(mrtest.Write(t, mrtest.Files{directory + "/a": "x", "b": "x"}), directory))
	for input, want := range map[string]string{"a": "x\t1\n", "*": "x\t1\n", ".,../b": "x\t2\n"} {
		if got, err := countHere(t, input); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", input, got, err, want)
		}
	}
}

func TestAnEmptyDirectoryIsTheSameHoweverItIsWritten(t *testing.T) {
	t.Chdir(mrtest.Write(t, mrtest.Files{"a": "x"}))
	if err := os.Mkdir("in", 0o755); err != nil {
		t.Fatal(err)
	}
	for _, input := range []string{"a,in", "a,in/", "a,in/*"} {
		if got, err := countHere(t, input); err != nil || got != "x\t1\n" {
			t.Errorf("%s: got %q, %v", input, got, err)
		}
	}
	for _, input := range []string{"in/*.txt", "absent/*"} {
		if _, err := countHere(t, input); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", input, err)
		}
	}
}

func TestNoInputIsPassedOverInSilence(t *testing.T) {
	t.Chdir(mrtest.Write(t, mrtest.Files{"in/a": "x", "in/_log.txt": "y", "c,d/_e": "x", "broken/b": "x"}))
	// Editors leave such links beside the files that they have open.
	if err := errors.Join(os.Symlink("nowhere", "in/.#a"), os.Symlink("nowhere", "broken/a"), syscall.Mkfifo("pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, input := range []string{"in", "in/*", "i?/?", mr.Literal("c,d/_e")} {
		if got, err := countHere(t, input); err != nil || got != "x\t1\n" {
			t.Errorf("%s: got %q, %v", input, got, err)
		}
	}
	for input, want := range map[string]string{
		"in/*.txt": "matches no files", "broken": "broken/a: no such file", "broken/*": "broken/a: no such file", "pipe": "not a regular file",
	} {
		if _, err := countHere(t, input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

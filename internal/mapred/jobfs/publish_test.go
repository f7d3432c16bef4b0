package jobfs

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// publish replaces parent/out with parts that hold text.
func publish(t *testing.T, parent, text string, parts ...string) error {
	temp, err := NewTempDir(parent)
	check(t, err)
	defer temp.Remove()
	staged := filepath.Join(temp.Path, "output")
	check(t, os.Mkdir(staged, 0o755))
	for _, name := range parts {
		check(t, os.WriteFile(filepath.Join(staged, name), []byte(text), 0o644))
	}
	return Publish(staged, filepath.Join(parent, "out"), true)
}

// shell runs a script in dir, and returns what it prints.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

func TestOnlyWhatAJobPublishedIsReplaced(t *testing.T) {
	for script, named := range map[string]string{ // "" if the output is replaced
		"true":                                     "",
		"chmod -R go-rwx out":                      "",
		"rm out/part-0":                            "",
		"rm out/*":                                 "",
		"mv out old; cp -pR old out":               "",
		"echo x >out/notes":                        "out/notes",
		"echo x >out/.hidden":                      "out/.hidden",
		"mkdir out/raw; echo x >out/raw/x":         "out/raw/x",
		"mkdir out/empty":                          "out/empty",
		"echo x >>out/part-0":                      "out/part-0",
		"echo x >out/_SUCCESS":                     "out/_SUCCESS",
		"ln -s part-0 out/link":                    "out/link",
		"rm out/_SUCCESS":                          "out/part-0",
		"touch -t 200101010000 f; mv f out/part-1": "out/part-1",
		"rm out/*; touch out/_SUCCESS; touch -r out/_SUCCESS out/f": "out/f",
	} {
		parent := t.TempDir()
		check(t, publish(t, parent, "old", "part-0"))
		const describe = "ls -AR . | grep -v '^$'; cat out/part-0 || true"
		shell(t, parent, script)
		before := shell(t, parent, describe)
		err := publish(t, parent, "new", "part-0")
		if named == "" {
			if got := shell(t, parent, "cat out/*; ls -d _* 2>/dev/null || true"); err != nil || got != "new" {
				t.Errorf("after %q: got %q, %v", script, got, err)
			}
			continue
		}
		if !errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), filepath.Join(parent, named)+" ") {
			t.Errorf("after %q: got %v, want an error that names %s", script, err, named)
		}
		if after := shell(t, parent, describe); after != before {
			t.Errorf("after %q: the failed publish changed\n%s\ninto\n%s", script, before, after)
		}
	}
}

func TestReplacingAnOutputWidensNoAccess(t *testing.T) {
	for script, want := range map[string][2]fs.FileMode{ // of the directory, and of each part
		"chmod 700 out; chmod 644 out/part-*":                       {0o700, 0o644},
		"chmod 755 out; chmod 640 out/part-0; chmod 604 out/part-1": {0o755, 0o600},
		"chmod 770 out; chmod 660 out/part-*":                       {0o770, 0o660},
	} {
		parent := t.TempDir()
		check(t, publish(t, parent, "old", "part-0", "part-1"))
		shell(t, parent, script)
		check(t, publish(t, parent, "new", "part-0", "part-2"))
		for name, mode := range map[string]fs.FileMode{"out": want[0], "out/part-0": want[1], "out/part-2": want[1]} {
			if got, err := accessOf(filepath.Join(parent, name)); err != nil || got.mode.Perm() != mode {
				t.Errorf("after %q: %s has the mode %v, want %v: %v", script, name, got.mode, mode, err)
			}
		}
	}
}

func TestPartsOfDifferentGroupsGrantNoGroupAccess(t *testing.T) {
	if got := (access{0o640, 1}).narrow(access{0o640, 2}); got.mode != 0o600 {
		t.Errorf("got %v", got.mode)
	}
}

func TestAnOutputThatCannotBeReplacedIsPutBack(t *testing.T) {
	// The path of the staged output leads through the old output, so the rename fails only after the old output has
	// been moved aside.
	parent := t.TempDir()
	check(t, publish(t, parent, "old", "part-0"))
	err := Publish(parent+"/out/../temp/output", parent+"/out", true)
	if got := shell(t, parent, "cat out/*; ls"); err == nil || got != "oldout\ntemp\n" {
		t.Errorf("it ended with %v, and left %q", err, got)
	}
}

func TestAnOutputThatCannotBePutBackIsKept(t *testing.T) {
	// The path of the output leads through the old output, so it stops resolving once the old output has been moved
	// aside.
	parent := t.TempDir()
	check(t, publish(t, parent, "old", "part-0"))
	err := Publish(parent+"/temp/output", parent+"/out/../out", true)
	if err == nil || !strings.HasSuffix(err.Error(), "now at "+parent+"/_tusk-replaced-temp") {
		t.Errorf("got %v", err)
	}
	if got := shell(t, parent, "rm -r temp; cat _tusk-replaced-temp/*"); got != "old" {
		t.Errorf("it kept %q", got)
	}
}

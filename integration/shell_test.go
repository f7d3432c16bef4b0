package integration

import (
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The scripts in testdata/shell run against Tusk here, and against Hadoop's own
// shell in TestHadoopAgreesWithTheScripts. A line behind [tusk] is where Tusk
// differs or goes further. TestHadoopShellAgreesOnTusk runs them in Hadoop's shell
// against Tusk, which is [mixed]. Beside testscript's commands they have:
//
//	hdfs ARG...          run hdfs, which must succeed
//	exits N hdfs ARG...  run hdfs, which must exit with N
//	prints [LINE]...     check all of standard output
//	complains [LINE]...  check all of standard error
//	seq N FILE           write the numbers 1 to N, gzipped if FILE ends in .gz
//
// The checks see DATE for a time of this year, and NN for a namenode's address.
func TestShell(t *testing.T) {
	t.Parallel()
	for _, script := range shellScripts(t) {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			c := up(t, "")
			env := append(c.Environ(), "NN="+c.nodes("namenode")[0].Addr, "PATH="+bin+":"+os.Getenv("PATH"))
			runScript(t, script, "tusk", env, func(ts *testscript.TestScript, args []string) int {
				err := ts.Exec("hdfs", args...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					return exit.ExitCode()
				}
				ts.Check(err)
				return 0
			})
		})
	}
}

func shellScripts(t *testing.T) []string {
	t.Helper()
	scripts, err := filepath.Glob("testdata/shell/*.txtar")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	return scripts
}

// A shell runs hdfs for a script, and returns its exit status.
type shell func(ts *testscript.TestScript, args []string) int

func runScript(t *testing.T, script, condition string, env []string, hdfs shell) {
	exits := func(ts *testscript.TestScript, want string, args []string) {
		if got := strconv.Itoa(hdfs(ts, args)); got != want {
			ts.Fatalf("exit status %s, want %s", got, want)
		}
	}
	testscript.Run(t, testscript.Params{
		Files: []string{script},
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, env...)
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "tusk" && name != "mixed" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return name == condition, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"hdfs":      func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, "0", args) },
			"exits":     func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, args[0], args[2:]) },
			"prints":    func(ts *testscript.TestScript, _ bool, lines []string) { checkLines(ts, "stdout", lines) },
			"complains": func(ts *testscript.TestScript, _ bool, lines []string) { checkLines(ts, "stderr", lines) },
			"seq":       seq,
		},
	})
}

var (
	recentTime   = regexp.MustCompile(`20(2[6-9]|[3-9]\d)-\d\d-\d\d \d\d:\d\d(:\d\d)?`)
	loopbackAddr = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

func checkLines(ts *testscript.TestScript, stream string, lines []string) {
	got := loopbackAddr.ReplaceAllString(recentTime.ReplaceAllString(ts.ReadFile(stream), "DATE"), "NN")
	if want := strings.Join(append(lines, ""), "\n"); got != want {
		ts.Fatalf("%s is\n%s\nwant\n%s", stream, got, want)
	}
}

func seq(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[0])
	ts.Check(err)
	var text, packed strings.Builder
	for i := range n {
		fmt.Fprintln(&text, i+1)
	}
	data := text.String()
	if strings.HasSuffix(args[1], ".gz") {
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(data))
		ts.Check(errors.Join(err, w.Close()))
		data = packed.String()
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(data), 0o644))
}

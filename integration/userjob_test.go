package integration

import (
	"bytes"
	"debug/buildinfo"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/rig"
)

// userModule makes the working directory a module that needs Tusk, and no network.
func (c *cluster) userModule() {
	c.t.Helper()
	const tusk = "github.com/tusk/tusk"
	root, err := filepath.Abs("..")
	check(c.t, err)
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		check(c.t, err)
		c.writeLocal(name, bytes.Replace(text, []byte("module "+tusk), []byte("module myjobs\nrequire "+tusk+" v0.0.0\nreplace "+tusk+" => "+root), 1))
	}
	c.Env = append(c.Env, "GOPROXY=off", "GOWORK=off", "GOFLAGS=-buildvcs=false")
}

// sh runs a line of the shell, with the commands on its PATH.
func (c *cluster) sh(line string) rig.Result {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(c.t.Context(), "/bin/sh", "-c", line)
	cmd.Dir, cmd.Env = c.Work, append(c.Environ(), "PATH="+c.Bin+":"+os.Getenv("PATH"))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run() // the status tells
	return rig.Result{Command: line, Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

// prints checks that a line of the shell succeeds and, unless want is "", its output.
func (c *cluster) prints(line, want string) rig.Result {
	c.t.Helper()
	result := c.sh(line)
	if result.Status != 0 || want != "" && result.Stdout != want {
		c.t.Fatalf("%s: exit status %d, output %.500q; want %.500q\n%s", line, result.Status, result.Stdout, want, result.Stderr)
	}
	return result
}

// says checks a shell line's exit status, and that its report has each of words.
func (c *cluster) says(line string, status int, words ...string) {
	c.t.Helper()
	result := c.sh(line)
	for _, word := range words {
		if result.Status != status || !strings.Contains(result.Stderr, word) {
			c.t.Errorf("%s: exit status %d; want %d and %q in:\n%s", line, result.Status, status, word, result.Stderr)
		}
	}
}

var (
	tutorialFile    = regexp.MustCompile("(?s)```(?:go|sh)\n(?://|#) (\\S+)\n(.*?)```")
	tutorialCommand = regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`].*\n)*)")
)

func TestTheTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2")
	clone, err := filepath.Abs("..")
	check(t, err)
	c.Env = append(c.Env, "TUSK_CLONE="+clone, "GOPROXY=off", "GOWORK=", "GOFLAGS=-buildvcs=false")
	page, err := os.ReadFile("../docs/tutorial.md")
	check(t, err)
	for _, m := range tutorialFile.FindAllStringSubmatch(string(page), -1) {
		check(t, os.MkdirAll(filepath.Join(c.Work, filepath.Dir(m[1])), 0o755))
		c.writeLocal(m[1], []byte(m[2]))
	}
	for _, m := range tutorialCommand.FindAllStringSubmatch(string(page), -1) {
		c.prints(m[1], m[2])
	}

	info, err := buildinfo.ReadFile(filepath.Join(c.Work, "bin/kmeans"))
	check(t, err)
	for _, dep := range info.Deps {
		if regexp.MustCompile("raft|bolt|prometheus").MatchString(dep.Path) {
			t.Errorf("a job's binary links %s", dep.Path)
		}
	}
}

func TestAUsersBinaryWithFilesAndFailures(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2")
	c.userModule()
	check(t, os.CopyFS(c.Work, os.DirFS("testdata/jobs")))
	c.prints(`go build -o myjob ./lookup && mkdir d && printf 1 >plain && printf 2 >d/packed && tar czf a.tgz -C d packed &&
		hdfs mkdir /ann && hdfs chown ann /ann && printf 3 | hdfs put - /stored && printf 'plain\nx/packed\nremote\n' | hdfs put - /names`, "")
	c.ensureJobsRun("ann")
	c.Env = append(c.Env, "HADOOP_USER_NAME=ann") // who has no home directory
	const (
		files = " -files plain,hdfs:///stored#remote -archives a.tgz#x "
		want  = "plain\t1\nx/packed\t2\nremote\t3\n"
	)
	c.prints("mrjob jar ./myjob"+files+"/names /ann/out && hdfs cat /ann/out/part-m-00000", want)

	c.says("./myjob -D mapreduce.map.maxattempts=1 /names /ann/failed", 1, "/names:0+22", "about to give up", "panic: open plain: no such file", "main.lookup")
	c.says("./myjob /missing /ann/refused", 1, "/missing does not exist")

	// A copy that claims another processor stands for a driver on another machine.
	foreign := strings.ReplaceAll(c.readLocal("myjob"), "GOARCH="+runtime.GOARCH, "GOARCH="+strings.Repeat("z", len(runtime.GOARCH)))
	c.writeLocal("foreign", []byte(foreign))
	c.prints("cp foreign driver && chmod +x driver", "") // a copy that this process never had open can be run at once
	c.says("./driver /names /ann/refused", 1, "GOOS="+runtime.GOOS+" GOARCH="+runtime.GOARCH+" go build -o driver-"+runtime.GOOS+" myjobs/lookup", "--task-binary")
	c.prints("mrjob wait $(./driver --task-binary myjob --overwrite --detach"+files+"/names /ann/out) && hdfs cat '/ann/out/part*'", want)

	c.prints("hdfs ls -C /ann", "/ann/out\n")
}

func TestAnEditedExampleRunsOnWorkersThatHoldTheOldOne(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 1")
	c.userModule()
	original, err := filepath.Abs("../examples/wordcount/wordcount.go")
	check(t, err)
	text, err := os.ReadFile(original)
	check(t, err)
	c.writeLocal("edited.go", bytes.Replace(text, []byte("word.Key, total"), []byte("word.Key, 100*total"), 1))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: c.Work + "/edited.go"}})
	check(t, err)
	c.writeLocal("overlay.json", overlay)
	c.prints("go build -overlay overlay.json -ldflags=-s github.com/tusk/tusk/cmd/mrjob", "")
	c.put("/in", []byte("a"))

	c.prints("mrjob jar wordcount /in /old && hdfs cat /old/part-r-00000", "a\t1\n")
	if cached := c.sh(`find "$TUSK_HOME" -path '*/cache/*' -type f`); cached.Status != 0 || cached.Stdout != "" {
		t.Errorf("the workers' own job travelled with files: %+v", cached)
	}
	c.prints("./mrjob jar wordcount /in /new && hdfs cat /new/part-r-00000", "a\t100\n")
	c.prints(`find "$TUSK_HOME" -path '*/cache/*' -type f | grep -c .`, "1\n")
}

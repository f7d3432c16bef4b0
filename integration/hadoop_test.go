//go:build peers

package integration

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/rig"
)

// peersCommand returns a run of the peers script in dir.
func peersCommand(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	script, err := filepath.Abs("peers/peers")
	check(t, err)
	cmd := exec.Command(script, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "HADOOP_USER_NAME="+rig.Superuser, "TZ=UTC", "LC_ALL=C.UTF-8", "no_proxy=*")
	return cmd
}

func peers(t *testing.T, dir string, args ...string) {
	t.Helper()
	succeed(t, peersCommand(t, dir, args...))
}

// succeed runs a command, and returns its standard output.
func succeed(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return out
}

func peersScript(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs("peers/scripts/" + name)
	check(t, err)
	return path
}

// javaJar compiles one program of peers/jobs, and returns its jar.
func javaJar(t *testing.T, class string) string {
	t.Helper()
	jar := filepath.Join(t.TempDir(), class+".jar")
	peers(t, ".", "hadoop-javac", jar, "peers/jobs/"+class+".java")
	return jar
}

func TestHadoopGivesTheRecordedParts(t *testing.T) {
	c := newHome(t)
	c.writeLocal("in", variedText())
	peers(t, c.Work, "hadoop-jar", javaJar(t, "WordCount"), "WordCount", "-Dhadoop.tmp.dir="+t.TempDir(),
		"-Dmapreduce.job.reduces=3", "-Dmapreduce.input.fileinputformat.split.maxsize=1048576", "in", "out")

	got := digests(c.outputs("out"))
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasSuffix(name, ".crc") })
	if !maps.Equal(got, hadoopParts) {
		t.Errorf("Hadoop gives %v, and the record is %v", got, hadoopParts)
	}
}

//go:build install

package integration

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// TestInstall installs from a clone, deletes it, and uses what is left. It needs
// git, bash, coreutils and systemd-analyze.
func TestInstall(t *testing.T) {
	c := newHome(t)
	source, err := filepath.Abs("..")
	check(t, err)
	c.Env = append(c.Env, "SOURCE="+source)
	commit := c.bash(`
		mkdir origin; tar -C "$SOURCE" --exclude=./.git --exclude=./dist -c . | tar -C origin -x
		git -C origin init -q; git -C origin add -A
		git -C origin -c user.name=test -c user.email=test@example.invalid commit -qm test
		git -C origin tag v0.0.7
		git clone -q origin clone; cd clone
		GOBIN=$PWD/../installed go install -buildvcs=auto ./cmd/...  # the default, which go env may have changed
		go run ./deploy/release -o ../dist "$(go env GOOS)/$(go env GOARCH)" >/dev/null
		git rev-parse HEAD
		cd ..; rm -rf origin clone`)
	c.writeLocal("bears", []byte(bears))

	for _, use := range []struct{ command, script string }{
		{"hdfs", "hdfs put bears /; hdfs cat /bears"},
		{"mrjob", "mrjob jar wordcount /bears /out; mrjob list"},
		{"tusk", "tusk demo bears"},
	} {
		c.bash(fmt.Sprintf("mkdir alone-%s; mv installed/%[1]s alone-%[1]s", use.command))
		alone := c.with("PATH=" + filepath.Join(c.Work, "alone-"+use.command))
		if out := alone.bash(use.script); !strings.Contains(strings.ToLower(out), "bear") && !strings.Contains(out, "SUCCEEDED") {
			t.Errorf("%s prints:\n%s", use.script, out)
		}
		if got := alone.bash(use.command + " --version"); !strings.Contains(got, "v0.0.7 (commit "+commit) {
			t.Errorf("%s --version: %s", use.command, got)
		}
		c.ok("tusk down") // so that the next command has to start the daemons itself
	}
	c.holds("/out/part-r-00000", []byte(bearCounts))

	root := fmt.Sprintf("tusk-v0.0.7-%s-%s", runtime.GOOS, runtime.GOARCH)
	c.bash("(cd dist; sha256sum --strict -c SHA256SUMS); tar -xf dist/" + root + ".tar.gz")
	unpacked := c.with("PATH=" + filepath.Join(c.Work, root, "bin") + ":" + os.Getenv("PATH"))
	for _, command := range []string{"hdfs", "mrjob", "tusk"} {
		binary, err := elf.Open(filepath.Join(c.Work, root, "bin", command))
		check(t, err)
		if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("%s is not static", command)
		}
		check(t, binary.Close())
		unpacked.bash(fmt.Sprintf(`cd %s/completions; . bash/%s; complete -p %[2]s; grep -q '^#compdef %[2]s' zsh/_%[2]s; grep -q 'complete -c %[2]s' fish/%[2]s.fish
			%[2]s --version | grep -F 'v0.0.7 (commit %s'`, root, command, commit))
	}
	unpacked.bash("tusk demo bears")

	// systemd-analyze only warns about an unknown key, so any output counts as a failure.
	if warnings := c.bash(fmt.Sprintf(`sed "s|/usr/local|$PWD/%s|" %[1]s/deploy/tusk@.service >tusk@.service
		systemd-analyze verify ./tusk@master.service ./tusk@worker.service 2>&1`, root)); strings.Contains(warnings, "tusk@") {
		t.Error(warnings)
	}
}

// bash runs a script in the working directory, and returns what it printed.
func (c *cluster) bash(script string) string {
	c.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(c.t.Context(), "bash", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stderr = c.Work, c.Environ(), &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("%s\n%v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

//go:build accounts

package integration

import (
	"os"
	"os/exec"
	osuser "os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// The tests behind the tag "accounts" run processes under accounts that every Linux system has, and so need root.

// namelessUID is a user ID that no account has.
const namelessUID = 1_234_567

func uidOf(t *testing.T, name string) int {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("this test runs processes under other accounts, so it needs root")
	}
	account, err := osuser.Lookup(name)
	check(t, err)
	uid, err := strconv.Atoi(account.Uid)
	check(t, err)
	return uid
}

// runAs runs a command under a user ID, and returns all its output.
func runAs(t *testing.T, uid int, cmd *exec.Cmd) string {
	t.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// upAs starts a cluster whose daemons run under a user ID, with further environment variables. Every account can run
// the commands in the cluster's Bin.
func upAs(t *testing.T, uid int, env ...string) *cluster {
	dir := t.TempDir()
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	check(t, os.Chmod(dir, 0o755))
	check(t, os.Chown(dir, uid, uid))
	c := newHomeIn(t, dir)
	c.Bin, c.Env = filepath.Join(dir, "bin"), append(c.Env, env...)
	check(t, os.Mkdir(c.Bin, 0o755))
	program, err := os.ReadFile(filepath.Join(bin, "tusk")) // only root can reach the original
	check(t, err)
	check(t, os.WriteFile(filepath.Join(c.Bin, "tusk"), program, 0o755))
	for _, name := range []string{"hdfs", "mrjob"} {
		check(t, os.Symlink("tusk", filepath.Join(c.Bin, name)))
	}
	runAs(t, uid, c.Command(t.Context(), "tusk", "up", "--port-base", strconv.Itoa(nextPortBase(t))))
	return c
}

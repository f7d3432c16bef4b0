package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// copyDir replaces a directory with a copy of another, as an operator would.
func copyDir(t *testing.T, from, to string) {
	t.Helper()
	check(t, os.RemoveAll(to))
	if out, err := exec.CommandContext(t.Context(), "cp", "-a", from, to).CombinedOutput(); err != nil {
		t.Fatalf("cp: %v: %s", err, out)
	}
}

func TestACopiedHomeIsRefusedOrSeparate(t *testing.T) {
	t.Parallel()
	original, copied := up(t, "--namenodes 3"), newHome(t)
	original.put("/bears", []byte(bears))
	original.ok("tusk down")
	copyDir(t, original.Home, copied.Home)

	// Whichever home starts second is refused, on any ports, and its commands do not reach the other.
	for _, order := range [][2]*cluster{{copied, original}, {original, copied}} {
		first, second := order[0], order[1]
		second.ok("tusk down")
		first.ok("tusk up")
		second.refused("hdfs rm /bears", "is a copy", "credential")
		second.refused(fmt.Sprint("tusk up --port-base ", nextPortBase(t)), "is a copy")
		second.refused("tusk doctor", "is not running")
	}
	// The workers of the original would register with the namenodes of the copy.
	original.kill(original.nodes("namenode")...)
	copied.refused("tusk up", "is a copy")
	original.ok("tusk up")

	check(t, os.Remove(filepath.Join(copied.Home, "credential")))
	copied.ok("tusk up")
	copied.holds("/bears", []byte(bears))
	copied.ok("hdfs rm /bears")
	copied.put("/theirs", []byte("x"))
	original.holds("/bears", []byte(bears))
	original.refused("hdfs ls /theirs", "No such file")
	copied.ok("tusk down")
}

func TestAMovedHomeKeepsWorking(t *testing.T) {
	t.Parallel()
	before, after := up(t, ""), newHome(t)
	before.put("/bears", []byte(bears))
	credential := filepath.Join(before.Work, "ada")
	before.ok("tusk user add ada " + credential)
	before.ok("tusk down")
	check(t, os.Rename(before.Home, after.Home))
	after.holds("/bears", []byte(bears))
	after.with("TUSK_CREDENTIAL_FILE="+credential, "TUSK_NAMENODES="+after.nodes("namenode")[0].Addr).ok("hdfs ls /")
}
